//! The file formats whose text has to be extracted by a parser.

use unicode_normalization::UnicodeNormalization;
use waypost_api::extension;

use super::{docx, html, plain};

/// A file may have at most this much text, whatever its format.
pub const MAX_TEXT_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Html,
    Pdf,
    Docx,
}

impl Format {
    /// Returns the format that a file's name implies, or `None` if the file is read as plain text.
    pub fn of(name: &str) -> Option<Self> {
        match extension(name).as_str() {
            "html" | "htm" | "xhtml" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            "docx" => Some(Self::Docx),
            _ => None,
        }
    }

    /// Returns the format's name as `waypost convert` takes it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Pdf => "pdf",
            Self::Docx => "docx",
        }
    }

    /// Runs the format's parser in this process, so only the child process may call it.
    pub(super) fn convert(self, bytes: &[u8]) -> Result<String, String> {
        let text = match self {
            Self::Html => {
                let page = plain::decode(bytes)?;
                html::to_text(&page)
                    .map_err(|error| format!("It cannot be read as HTML: {error}."))?
            }
            Self::Pdf => {
                let text = pdf_extract::extract_text_from_mem(bytes).map_err(|error| {
                    format!("It is damaged, locked with a password, or not a PDF ({error}).")
                })?;
                expand_ligatures(text)
            }
            Self::Docx => docx::to_text(bytes).map_err(|error| {
                format!("It is damaged, locked with a password, or not a DOCX ({error}).")
            })?,
        };
        Ok(text.trim().to_owned())
    }
}

/// Replaces each Latin ligature, such as “ﬁ”, with its letters.
fn expand_ligatures(mut text: String) -> String {
    for ligature in 'ﬀ'..='ﬆ' {
        let letters: String = ligature.nfkc().collect();
        text = text.replace(ligature, &letters);
    }
    text
}
