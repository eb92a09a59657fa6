//! Reads files and standard input, up to a limit.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::Result;
use waypost_api::MAX_MESSAGE_BYTES;
use waypost_core::field;

use super::exit::Exit;

/// Reads at most one byte more than `max_bytes`, so that the caller can tell if the file is larger.
pub fn read_file(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the text that is piped in, which is empty if standard input is a terminal.
pub fn read_piped_text() -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_MESSAGE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(Exit::Usage.error("Standard input is larger than 1 MiB."));
    }
    match str::from_utf8(field::without_bom(&bytes)) {
        Ok(text) if !text.contains('\0') => Ok(text.to_owned()),
        _ => Err(Exit::Usage.error("Standard input is not text in UTF-8.")),
    }
}
