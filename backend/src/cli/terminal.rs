//! Writes to standard output and standard error. Control characters are replaced on the way to a
//! terminal, so that a model's or a provider's text cannot move the cursor or set the title.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;
use waypost_core::field::printable;

/// Writes to standard output, and flushes it. A pipe or a file gets the text unchanged.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    if out.is_terminal() {
        out.write_all(printable(text).as_bytes())?;
    } else {
        out.write_all(text.as_bytes())?;
    }
    out.flush()?;
    Ok(())
}

pub fn print_line(text: &str) -> Result<()> {
    print(&format!("{text}\n"))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_line(&serde_json::to_string_pretty(value)?)
}

/// Prints the rows with each column as wide as its widest cell.
pub fn print_table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Result<()> {
    let mut widths = [0; COLUMNS];
    for row in rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = cell.chars().count().max(*width);
        }
    }
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += &format!("{cell:width$}  ");
        }
        print_line(line.trim_end())?;
    }
    Ok(())
}

/// Writes a line to standard error, and ignores a failure to do so.
pub fn print_to_stderr(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Returns a count with its noun, such as “1 chat” or “2 chats”.
pub fn pluralize(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
