//! Checks an answer's `## Sources` against what its run read. Pure.

use std::sync::LazyLock;

use regex::Regex;
use waypost_api::{Citation, Reference, ReferenceKind};

use crate::field::excerpt;
use crate::tools::Addresses;
use crate::words::folded;

pub const REPAIR_REQUEST: &str = "Your answer lacks its sources. Reply with only the heading \"## Sources\" and under it \
    a list of what you read for it, one on each line: SOURCE/PATH for a note, the address for a page. If you read \
    nothing, write \"None\".";

const MAX_CITATIONS: usize = 100;

/// What follows the last such heading. Models also write it in bold, or at another level.
pub fn section(answer: &str) -> Option<&str> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?imR)^ {0,3}(#{1,6} *\**|\*\*) *sources *:?\** *:? *#* *$").expect("it is valid")
    });
    Some(&answer[HEADING.find_iter(answer).last()?.end()..]).filter(|section| !section.trim().is_empty())
}

/// One citation for each item of the section's list, or for each line if it has no list.
pub fn check(section: &str, read: &[Reference]) -> Vec<Citation> {
    static BULLET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([-*+•]|\d+[.)]|\[\^?\d+\]:?)\s+").expect("it is valid"));
    let lines: Vec<_> = section.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect();
    let has_list = lines.iter().any(|line| BULLET.is_match(line));
    let items = lines.into_iter().filter(|line| !has_list || BULLET.is_match(line) || names_something(line));
    let items = items.map(|line| BULLET.replace(line, "")).filter(|item| !is_none(item));
    items
        .take(MAX_CITATIONS)
        .map(|item| Citation { read: cited(&item, read).cloned(), text: excerpt(&item, 300) })
        .collect()
}

/// What is added to the answer's text, so that every reader of it sees it. `None` is a section that is missing.
pub fn warning(citations: Option<&[Citation]>) -> Option<String> {
    let Some(citations) = citations else { return Some("> **Unverified:** this answer names no sources.".to_owned()) };
    let unread = citations.iter().filter(|citation| citation.read.is_none());
    let lines: String = unread.map(|citation| format!("\n> - `{}`", citation.text.replace('`', ""))).collect();
    (!lines.is_empty()).then(|| format!("> **Unverified:** nothing that was read for this answer matches:{lines}"))
}

fn is_none(item: &str) -> bool {
    item.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case("none")
}

fn names_something(line: &str) -> bool {
    line.contains("[[") || files(line).next().is_some() || Addresses::within(line).next().is_some()
}

/// The words that end like a document's name.
fn files(item: &str) -> impl Iterator<Item = usize> {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\w\.(md|markdown|txt|pdf|docx|html?|csv)\b").expect("it is valid"));
    FILE.find_iter(item).map(|found| found.end())
}

/// Every address and every file that the item names must have been read: a true one cannot vouch for a false one.
fn cited<'a>(item: &str, read: &'a [Reference]) -> Option<&'a Reference> {
    let (mut rest, mut first) = (item.to_owned(), None);
    for address in Addresses::within(item) {
        let mut spellings = Addresses::default();
        spellings.add_typed(address);
        let is_it = |page: &str| {
            [page, page.trim_end_matches('/'), &format!("{page}/")].iter().any(|url| spellings.contains(url))
        };
        match read.iter().find(|read| read.kind == ReferenceKind::Page && is_it(&read.id)) {
            Some(page) => first = first.or(Some(page)),
            None if address.contains("://") => return None,
            None => continue,
        }
        rest = rest.replace(address, " ");
    }
    let rest = folded(&percent_encoding::percent_decode_str(&rest).decode_utf8_lossy());
    let mut named: Vec<_> =
        read.iter().flat_map(|read| ends(&rest, read).into_iter().map(move |end| (end, read))).collect();
    named.sort_by_key(|((length, _), _)| std::cmp::Reverse(*length));
    let is_all_read = files(&rest).all(|end| named.iter().any(|((_, named), _)| *named == end));
    first.or(named.first().map(|(_, read)| *read)).filter(|_| is_all_read)
}

/// The length and the end of each place where the item names it.
fn ends(item: &str, read: &Reference) -> Vec<(usize, usize)> {
    let id = folded(&read.id);
    let tails = [0].into_iter().chain(id.match_indices('/').map(|(at, _)| at + 1)).map(|at| &id[at..]);
    let names: Vec<_> = match read.kind {
        ReferenceKind::Page => Vec::new(),
        ReferenceKind::Tool | ReferenceKind::Attachment => vec![id.clone()],
        ReferenceKind::Document => {
            let stem = |tail: &str| tail.rsplit_once('.').map(|(stem, _)| format!("[[{stem}]]"));
            tails.flat_map(|tail| [Some(tail.to_owned()), stem(tail)]).flatten().collect()
        }
    };
    let continues = |c: char| c.is_alphanumeric() || "/_-".contains(c);
    let is_whole = |(at, name): &(usize, &str)| {
        let (before, after) = (&item[..*at], &item[at + name.len()..]);
        let is_alone =
            !before.contains(char::is_alphanumeric) && !after.trim_start().starts_with(char::is_alphanumeric);
        // A tool's name can be an ordinary word, as in “Status report”.
        !before.ends_with(continues)
            && !after.trim_start_matches('.').starts_with(continues)
            && (read.kind != ReferenceKind::Tool || is_alone || name.contains("__"))
    };
    names
        .iter()
        .flat_map(|name| item.match_indices(name.as_str()))
        .filter(is_whole)
        .map(|(at, name)| (name.len(), at + name.len()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_citation_is_verified_only_by_what_was_read() {
        let read = [
            Reference::document("Notes", "home/Cafe\u{301} plan.md", "Plan"),
            Reference::new(ReferenceKind::Page, "https://example.org/owls/", "Owls"),
            Reference::new(ReferenceKind::Tool, "status", "Status"),
        ];
        for (item, expected) in [
            ("`Notes/home/Café plan.md`", Some(0)),
            ("[The plan](home/café%20plan.md).", Some(0)),
            ("[[Café plan]]", Some(0)),
            ("[Owls](https://example.org/owls), a page", Some(1)),
            ("status (taken at noon)", Some(2)),
            ("Notes/work/Café plan.md", None),
            ("Café plan.md.bak", None),
            ("Café plan.md and budget.md", None),
            ("Café plan.md, https://example.org/other", None),
            ("https://example.org/owls/barn", None),
            ("Status report of 2020", None),
        ] {
            let checked = check(&format!("\n1. {item}\nI hope this helps."), &read);
            assert_eq!((checked.len(), checked[0].read.as_ref()), (1, expected.map(|at| &read[at])), "{item}");
        }
        assert_eq!(check("\nNone.", &read), []);
    }

    #[test]
    fn the_section_is_found_under_its_usual_headings() {
        for heading in ["## Sources", "### sources:", "**Sources:**", "## **Sources**\r"] {
            assert_eq!(section(&format!("Text\n{heading}\n- a")).map(str::trim), Some("- a"), "{heading}");
        }
        assert_eq!([section("Sources say so.\n## Sources of noise\n- a"), section("## Sources\n")], [None, None]);
    }
}
