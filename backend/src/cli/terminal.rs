//! Writes to the terminal. A model's or a provider's text stays text there, and cannot move the cursor or set a title.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;

/// A pipe or a file gets the text as it is.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.is_terminal() {
        true => out.write_all(inert(text).as_bytes())?,
        false => out.write_all(text.as_bytes())?,
    }
    Ok(out.flush()?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Each column is as wide as its widest cell.
pub fn print_table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; COLUMNS] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for row in rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        print(&format!("{}\n", line.trim_end()))?;
    }
    Ok(())
}

/// A line on standard error.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

fn inert(text: &str) -> String {
    text.replace('\r', "").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_escape_sequence_reaches_a_terminal() {
        assert_eq!(super::inert("a\x1b]0;title\x07\u{9b}2J\r\n\tñ"), "a\u{fffd}]0;title\u{fffd}\u{fffd}2J\n\tñ");
    }
}
