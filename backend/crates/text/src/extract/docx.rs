//! Extracts the text of a Word document, which is a zip of XML parts.

use std::io::{Cursor, Read};

use regex::Regex;
use roxmltree::{Document, Node};
use zip::ZipArchive;

const MAX_XML_BYTES: u64 = 256 << 20;

/// Returns the text of the body, followed by that of the notes, headers and footers.
pub(super) fn to_text(bytes: &[u8]) -> anyhow::Result<String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;

    let margin_part = Regex::new(r"^word/(footnotes|endnotes|header\d?|footer\d?)\.xml$")?;
    let mut parts = vec!["word/document.xml".to_owned()];
    for name in archive.file_names().flatten() {
        if margin_part.is_match(&name) {
            parts.push(String::from(name));
        }
    }

    let mut text = String::new();
    for part in parts {
        let mut xml = String::new();
        let file = archive.by_name(&part)?;
        file.take(MAX_XML_BYTES).read_to_string(&mut xml)?;
        write_node(Document::parse(&xml)?.root(), &mut text);
    }
    Ok(text)
}

/// Appends the text of a node. A paragraph becomes a line, and so does a table's row.
fn write_node(node: Node<'_, '_>, text: &mut String) {
    let name = node.tag_name().name();
    match name {
        "t" => text.push_str(node.text().unwrap_or_default()),
        "tab" => text.push('\t'),
        "br" | "cr" => text.push('\n'),
        "noBreakHyphen" => text.push('-'),
        // These hold styles, text that was moved elsewhere, and the second copy of a text box.
        "pPr" | "moveFrom" | "Fallback" => {}
        _ => {
            for child in node.children() {
                write_node(child, text);
            }
        }
    }
    match name {
        "p" | "tr" => text.push('\n'),
        "tc" => {
            text.truncate(text.trim_end().len());
            text.push_str(" | ");
        }
        _ => {}
    }
}
