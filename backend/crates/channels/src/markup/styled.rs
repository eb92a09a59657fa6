//! Markdown as plain text, with a style for each stretch of it. Only what both messengers can show is kept.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

const MAX_LINK_BYTES: usize = 1000;
const MAX_INDENT: usize = 6;

#[derive(Clone, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub quoted: bool,
    pub code: bool,
    /// In a block of code: its language, which may be empty.
    pub block: Option<String>,
    pub link: Option<String>,
}

#[derive(Default)]
pub struct Styled {
    pub text: String,
    /// Each with its end.
    runs: Vec<(usize, Style)>,
    /// How many line breaks are owed before more text.
    gap: usize,
}

impl Styled {
    pub fn new(markdown: &str, footer: &str) -> Self {
        let (mut styled, mut styles, mut lists) =
            (Self::default(), Vec::<Style>::new(), Vec::new());
        let mut events = Parser::new_ext(
            markdown,
            Options::ENABLE_TABLES
                | Options::ENABLE_STRIKETHROUGH
                | Options::ENABLE_TASKLISTS
                | Options::ENABLE_FOOTNOTES,
        );
        let mut follows_bullet = false;
        while let Some(event) = events.next() {
            let (mut style, gap) = (
                styles.last().cloned().unwrap_or_default(),
                if lists.is_empty() { 2 } else { 1 },
            );
            let is_after_bullet = std::mem::replace(
                &mut follows_bullet,
                matches!(event, Event::Start(Tag::Item | Tag::FootnoteDefinition(_))),
            );
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = if let CodeBlockKind::Fenced(info) = &kind {
                        &**info
                    } else {
                        ""
                    };
                    let language = language
                        .chars()
                        .take_while(|c| c.is_ascii_alphanumeric() || "+#-".contains(*c))
                        .take(20);
                    styled.push_block(
                        &words_until(&mut events, TagEnd::CodeBlock),
                        language.collect(),
                        gap,
                    );
                }
                Event::Start(Tag::Table(_)) => {
                    styled.push_block(&table(&mut events), String::new(), gap)
                }
                Event::Start(tag) => {
                    if is_block(tag.to_end()) && !is_after_bullet {
                        styled.gap = styled.gap.max(gap);
                    }
                    match tag {
                        Tag::Heading { .. } | Tag::Strong => style.bold = true,
                        Tag::Emphasis => style.italic = true,
                        Tag::Strikethrough => style.struck = true,
                        Tag::BlockQuote(_) => style.quoted = true,
                        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                            style.link = web_address(&dest_url).or(style.link)
                        }
                        Tag::List(first) => lists.push(first),
                        Tag::Item => styled.push(&bullet(&mut lists), style.clone()),
                        Tag::FootnoteDefinition(name) => {
                            styled.push(&format!("[{name}] "), style.clone())
                        }
                        _ => {}
                    }
                    styles.push(style);
                }
                Event::End(end) => {
                    styles.pop();
                    lists.pop_if(|_| matches!(end, TagEnd::List(_)));
                    styled.gap = styled.gap.max(is_block(end).into());
                }
                Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                    styled.push(&text, style)
                }
                Event::FootnoteReference(name) => styled.push(&format!("[{name}]"), style),
                Event::Code(text) => styled.push(
                    &text,
                    Style {
                        code: true,
                        ..style
                    },
                ),
                Event::SoftBreak | Event::HardBreak => styled.gap = styled.gap.max(1),
                Event::TaskListMarker(is_done) => {
                    styled.push(if is_done { "☑ " } else { "☐ " }, style)
                }
                Event::Rule => {
                    styled.gap = gap;
                    styled.push("———", style);
                }
                _ => {}
            }
        }
        styled.gap = 2;
        styled.push(
            footer,
            Style {
                italic: true,
                ..Style::default()
            },
        );
        styled
    }

    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (&str, &Style)> {
        let mut start = range.start;
        self.runs[self.runs.partition_point(|(end, _)| *end <= start)..]
            .iter()
            .map_while(move |(end, style)| {
                let from = std::mem::replace(&mut start, *end);
                (from < range.end).then(|| (&self.text[from..range.end.min(*end)], style))
            })
    }

    /// The block of code that holds this place.
    pub fn block_at(&self, place: usize) -> Option<Range<usize>> {
        let at = self.runs.partition_point(|(end, _)| *end <= place);
        let (end, _) = self
            .runs
            .get(at)
            .filter(|(_, style)| style.block.is_some())?;
        Some(at.checked_sub(1).map_or(0, |before| self.runs[before].0)..*end)
    }

    fn push_block(&mut self, code: &str, language: String, gap: usize) {
        self.gap = self.gap.max(gap);
        self.push(
            code.trim_end(),
            Style {
                block: Some(language),
                ..Style::default()
            },
        );
        self.gap = gap;
    }

    fn push(&mut self, text: &str, style: Style) {
        if text.is_empty() {
            return;
        }
        let owed = std::mem::take(&mut self.gap);
        if let Some((_, before)) = self.runs.last().filter(|_| owed > 0) {
            self.push(
                &"\n".repeat(owed),
                Style {
                    quoted: before.quoted && style.quoted,
                    ..Style::default()
                },
            );
        }
        self.text += text;
        self.runs.pop_if(|(_, before)| *before == style);
        self.runs.push((self.text.len(), style));
    }
}

fn is_block(end: TagEnd) -> bool {
    matches!(
        end,
        TagEnd::Paragraph
            | TagEnd::Heading(_)
            | TagEnd::BlockQuote(_)
            | TagEnd::HtmlBlock
            | TagEnd::List(_)
            | TagEnd::Item
            | TagEnd::FootnoteDefinition
    )
}

/// `lists` has the next number of each open list, if it is numbered.
fn bullet(lists: &mut [Option<u64>]) -> String {
    let indent = "   ".repeat(lists.len().saturating_sub(1).min(MAX_INDENT));
    match lists.last_mut() {
        Some(Some(next)) => format!("{indent}{}. ", std::mem::replace(next, *next + 1)),
        _ => format!("{indent}• "),
    }
}

/// Any other scheme could be a mention or an action.
fn web_address(written: &str) -> Option<String> {
    let url = Url::parse(written).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_LINK_BYTES
    })?;
    Some(url.as_str().replace('(', "%28").replace(')', "%29"))
}

fn words_until<'a>(events: &mut impl Iterator<Item = Event<'a>>, end: TagEnd) -> String {
    let mut address = None;
    let words = events
        .take_while(|event| *event != Event::End(end))
        .filter_map(|event| match event {
            Event::Start(Tag::Link {
                dest_url,
                link_type,
                ..
            }) if link_type != LinkType::Autolink => {
                address = web_address(&dest_url);
                None
            }
            Event::End(TagEnd::Link) => Some(format!(" ({})", address.take()?)),
            Event::FootnoteReference(name) => Some(format!("[{name}]")),
            Event::InlineHtml(tag) if tag.trim_end_matches(['>', '/', ' ']) == "<br" => {
                Some("; ".to_owned())
            }
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => {
                Some(text.into_string())
            }
            _ => None,
        });
    words.collect()
}

/// Neither messenger has tables, so the columns are lined up with spaces.
fn table<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> String {
    const MAX_WIDTH: usize = 60;
    let mut rows: Vec<Vec<String>> = Vec::new();
    while let Some(event) = events
        .next()
        .filter(|event| *event != Event::End(TagEnd::Table))
    {
        match (event, rows.last_mut()) {
            (Event::Start(Tag::TableHead | Tag::TableRow), _) => rows.push(Vec::new()),
            (Event::Start(Tag::TableCell), Some(row)) => {
                row.push(words_until(events, TagEnd::TableCell))
            }
            _ => {}
        }
    }
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
            .min(MAX_WIDTH)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
