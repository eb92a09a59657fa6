//! Extracts the text of a file. Every error is a sentence for the user that says why the file has
//! no usable text.

mod child;
mod docx;
mod formats;
mod html;
mod key_files;
mod plain;

use waypost_api::MAX_FILE_BYTES;

pub use self::child::run_converter;
pub use self::formats::{Format, MAX_TEXT_BYTES};
pub use self::key_files::{holds_private_key, is_key_file};
pub use self::plain::decode;

/// Returns the text of a file, whose name decides how it is read.
pub async fn text(name: &str, bytes: &[u8]) -> Result<String, String> {
    require_size(name, bytes.len() as u64)?;
    let text = match Format::of(name) {
        Some(format) => child::convert(format, bytes).await?,
        None => decode(bytes)?,
    };
    if text.len() > MAX_TEXT_BYTES {
        let limit_mib = MAX_TEXT_BYTES >> 20;
        return Err(format!("Its text is larger than {limit_mib} MiB."));
    }
    Ok(text)
}

/// Refuses a file that is too large for its format. Callers can check this before they read it.
pub fn require_size(name: &str, bytes: u64) -> Result<(), String> {
    let limit = match Format::of(name) {
        Some(_) => MAX_FILE_BYTES,
        None => MAX_TEXT_BYTES,
    };
    if bytes > limit as u64 {
        return Err(format!("It is larger than {} MiB.", limit >> 20));
    }
    Ok(())
}
