//! Extracts the text of an HTML page.

use anyhow::Result;
use regex::{Captures, Regex};

/// The page is rendered this wide, so that no paragraph is wrapped.
const PAGE_WIDTH: usize = 100_000;

/// Returns the page's text, with its title as the first heading.
pub(super) fn to_text(page: &str) -> Result<String> {
    let heading = render(&title_as_heading(page)?)?;
    let body = render(&flatten_tables(page)?)?;
    if body.trim_start().starts_with(&heading) {
        return Ok(body);
    }
    Ok(format!("{heading}\n{body}"))
}

fn title_as_heading(page: &str) -> Result<String> {
    let title_element = Regex::new(r"(?is)<title[^>]*>(.*?)</title>")?;
    Ok(match title_element.captures(page) {
        Some(title) => format!("<h1>{}</h1>", &title[1]),
        None => String::new(),
    })
}

/// Rewrites tables so that each row becomes one line. Drawn as a grid, a page that is laid out with
/// tables would be mostly spaces.
fn flatten_tables(page: &str) -> Result<String> {
    let table_tag = Regex::new(r"(?i)<(/?)(table|thead|tbody|tfoot|tr|t[dh])\b")?;
    let flattened = table_tag.replace_all(page, |tag: &Captures<'_>| {
        let slash = &tag[1];
        let is_cell = matches!(tag[2].to_lowercase().as_str(), "td" | "th");
        if !is_cell {
            format!("<{slash}div")
        } else if slash.is_empty() {
            " | <span".to_owned()
        } else {
            "</span".to_owned()
        }
    });
    Ok(flattened.into_owned())
}

fn render(html: &str) -> Result<String> {
    let text = html2text::config::plain()
        .link_footnotes(false)
        .allow_width_overflow()
        .string_from_read(html.as_bytes(), PAGE_WIDTH)?;
    Ok(text)
}
