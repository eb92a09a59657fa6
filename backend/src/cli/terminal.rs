//! Standard input and output. A model's or a provider's text stays text in a terminal, and cannot move the cursor
//! or set a title.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::Result;
use serde::Serialize;
use waypost_api::MAX_MESSAGE_BYTES;
use waypost_core::field;

use super::exit::Exit;

/// Nothing if standard input is a terminal.
pub fn piped() -> Result<String> {
    let mut piped = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin()
            .take(MAX_MESSAGE_BYTES as u64 + 1)
            .read_to_end(&mut piped)?;
    }
    if piped.len() > MAX_MESSAGE_BYTES {
        return Err(Exit::Usage.because("Standard input is larger than 1 MiB."));
    }
    let text = str::from_utf8(field::without_bom(&piped))
        .ok()
        .filter(|text| !text.contains('\0'));
    text.map(str::to_owned)
        .ok_or_else(|| Exit::Usage.because("Standard input is not text in UTF-8."))
}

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
pub fn print_table<const COLUMNS: usize>(
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; COLUMNS] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in rows {
        let line: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        print(&format!("{}\n", line.trim_end()))?;
    }
    Ok(())
}

/// A line on standard error.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

fn inert(text: &str) -> String {
    text.replace('\r', "").replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t'),
        "\u{fffd}",
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_escape_sequence_reaches_a_terminal() {
        assert_eq!(
            super::inert("a\x1b]0;title\x07\u{9b}2J\r\n\tñ"),
            "a\u{fffd}]0;title\u{fffd}\u{fffd}2J\n\tñ"
        );
    }
}
