//! The formats whose text has to be dug out.

use std::io::{Cursor, Read};

use regex::{Captures, Regex};
use roxmltree::Node;
use unicode_normalization::UnicodeNormalization;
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
            Self::Html => html(&super::decode(bytes)?)
                .map_err(|error| format!("It cannot be read as HTML: {error}."))?,
            Self::Pdf => pdf_extract::extract_text_from_mem(bytes)
                .map(|text| {
                    ('ﬀ'..='ﬆ').fold(text, |text, ligature| {
                        text.replace(ligature, &ligature.nfkc().collect::<String>())
                    })
                })
                .map_err(|error| {
                    format!("It is damaged, locked with a password, or not a PDF ({error}).")
                })?,
            Self::Docx => docx(bytes).map_err(|error| {
                format!("It is damaged, locked with a password, or not a DOCX ({error}).")
            })?,
        };
        Ok(text.trim().to_owned())
    }
}

/// With its title as a heading. A table's row becomes a line: drawn as a grid, a page's layout would be mostly spaces.
fn html(page: &str) -> anyhow::Result<String> {
    let title = Regex::new(r"(?is)<title[^>]*>(.*?)</title>")?
        .captures(page)
        .map(|title| format!("<h1>{}</h1>", &title[1]));
    let page = Regex::new(r"(?i)<(/?)(table|thead|tbody|tfoot|tr|t[dh])\b")?.replace_all(
        page,
        |tag: &Captures<'_>| match (&tag[1], matches!(&tag[2].to_lowercase()[..], "td" | "th")) {
            ("", true) => " | <span".to_owned(),
            (_, true) => "</span".to_owned(),
            (slash, false) => format!("<{slash}div"),
        },
    );
    let text = |html: &str| {
        html2text::config::plain()
            .link_footnotes(false)
            .allow_width_overflow()
            .string_from_read(html.as_bytes(), PAGE_WIDTH)
    };
    let (title, body) = (text(&title.unwrap_or_default())?, text(&page)?);
    Ok(if body.trim_start().starts_with(&title) {
        body
    } else {
        format!("{title}\n{body}")
    })
}

fn docx(bytes: &[u8]) -> anyhow::Result<String> {
    let (mut archive, mut text) = (zip::ZipArchive::new(Cursor::new(bytes))?, String::new());
    let is_margin = Regex::new(r"^word/(footnotes|endnotes|header\d?|footer\d?)\.xml$")?;
    let margins: Vec<_> = archive
        .file_names()
        .flatten()
        .filter(|name| is_margin.is_match(name))
        .map(String::from)
        .collect();
    for part in ["word/document.xml".to_owned()].into_iter().chain(margins) {
        let mut xml = String::new();
        archive
            .by_name(&part)?
            .take(MAX_XML_BYTES)
            .read_to_string(&mut xml)?;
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
