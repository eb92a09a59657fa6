//! The formats whose text has to be dug out.

use std::io::{Cursor, Read};

use roxmltree::Node;
use waypost_api::extension;

/// Wide enough that no paragraph is wrapped.
const PAGE_WIDTH: usize = 100_000;
const MAX_XML_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Html,
    Pdf,
    Docx,
}

impl Format {
    pub fn of(name: &str) -> Option<Self> {
        match extension(name).as_str() {
            "html" | "htm" | "xhtml" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            "docx" => Some(Self::Docx),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Pdf => "pdf",
            Self::Docx => "docx",
        }
    }

    pub(super) fn convert(self, bytes: &[u8]) -> Result<String, String> {
        let text = match self {
            Self::Html => html2text::config::plain()
                .raw_mode(true)
                .link_footnotes(false)
                .allow_width_overflow()
                .string_from_read(super::decode(bytes)?.as_bytes(), PAGE_WIDTH)
                .map_err(|error| format!("It cannot be read as HTML: {error}."))?,
            Self::Pdf => pdf_extract::extract_text_from_mem(bytes)
                .map_err(|error| format!("It is damaged, locked with a password, or not a PDF ({error})."))?,
            Self::Docx => docx(bytes)
                .map_err(|error| format!("It is damaged, locked with a password, or not a DOCX ({error})."))?,
        };
        Ok(text.trim().to_owned())
    }
}

fn docx(bytes: &[u8]) -> anyhow::Result<String> {
    let (mut archive, mut text) = (zip::ZipArchive::new(Cursor::new(bytes))?, String::new());
    for (part, is_required) in [("document", true), ("footnotes", false), ("endnotes", false)] {
        let mut xml = String::new();
        match archive.by_name(&format!("word/{part}.xml")) {
            Ok(file) => file.take(MAX_XML_BYTES).read_to_string(&mut xml)?,
            Err(error) if is_required => return Err(error.into()),
            Err(_) => continue,
        };
        write_node(roxmltree::Document::parse(&xml)?.root(), &mut text);
    }
    Ok(text)
}

/// A paragraph becomes a line, and so does a table's row.
fn write_node(node: Node<'_, '_>, text: &mut String) {
    let name = node.tag_name().name();
    match name {
        "t" => text.push_str(node.text().unwrap_or_default()),
        "tab" => text.push('\t'),
        "br" | "cr" => text.push('\n'),
        "noBreakHyphen" => text.push('-'),
        // Styles, what was moved elsewhere, and the second copy of a text box.
        "pPr" | "moveFrom" | "Fallback" => {}
        _ => node.children().for_each(|child| write_node(child, text)),
    }
    match name {
        "p" | "tr" => text.push('\n'),
        "tc" => text.replace_range(text.trim_end().len().., " | "),
        _ => {}
    }
}
