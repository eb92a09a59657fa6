//! Checks an answer's `## Sources` against what its run read. Pure.

use std::sync::LazyLock;

use regex::Regex;
use waypost_api::{Citation, Reference, ReferenceKind};
use waypost_core::field::excerpt;
use waypost_text::words::folded;
use waypost_tools::Addresses;

pub const REPAIR_REQUEST: &str = "Your answer lacks its sources. Reply with only the heading \"## Sources\" and under it \
    a list of what you read for it, one on each line: SOURCE/PATH for a note, the address for a page. If you read \
    nothing, write \"None\".";

const MAX_CITATIONS: usize = 100;

static BULLET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([-*+•]|\d+[.)]|\[\^?\d+\]:?)\s+").expect("it is valid"));

/// What stands under the last such heading that is not in a code block. Models also write it in bold, or at another level.
pub fn section(answer: &str) -> Option<&str> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?imR)^ {0,3}(#{1,6} *\**|\*\*) *sources *:?\** *:? *#* *$")
            .expect("it is valid")
    });
    let is_in_code = |at: usize| {
        answer[..at]
            .lines()
            .filter(|line| line.trim_start().starts_with("```"))
            .count()
            % 2
            == 1
    };
    let rest = &answer[HEADING
        .find_iter(answer)
        .filter(|found| !is_in_code(found.start()))
        .last()?
        .end()..];
    let end = ["\n# ", "\n## "]
        .iter()
        .filter_map(|next| rest.find(next))
        .min()
        .unwrap_or(rest.len());
    Some(&rest[..end]).filter(|section| !section.trim().is_empty())
}

/// For a repair that left its heading out.
pub fn is_bare_list(text: &str) -> bool {
    BULLET.is_match(text.trim_start()) || is_none(text)
}

/// One citation for each item of the section's list, or for each line if it has no list.
pub fn check(section: &str, read: &[Reference]) -> Vec<Citation> {
    let lines: Vec<_> = section
        .lines()
        .map(str::trim)
        .filter(|line| line.contains(char::is_alphanumeric))
        .collect();
    let has_list = lines.iter().any(|line| BULLET.is_match(line));
    let items = lines
        .into_iter()
        .filter(|line| !has_list || BULLET.is_match(line) || names_something(line));
    let items = items
        .map(|line| BULLET.replace(line, ""))
        .filter(|item| !is_none(item));
    items
        .take(MAX_CITATIONS)
        .map(|item| Citation {
            read: cited(&item, read).cloned(),
            text: excerpt(&item, 300),
        })
        .collect()
}

/// What is added to the answer's text, so that every reader of it sees it. `None` is a section that is missing.
pub fn warning(citations: Option<&[Citation]>) -> Option<String> {
    let Some(citations) = citations else {
        return Some("> **Unverified:** this answer names no sources.".to_owned());
    };
    let unread = citations.iter().filter(|citation| citation.read.is_none());
    let lines: String = unread
        .map(|citation| format!("\n> - `{}`", citation.text.replace('`', "")))
        .collect();
    (!lines.is_empty())
        .then(|| format!("> **Unverified:** nothing that was read for this answer matches:{lines}"))
}

/// Of a text's own section, if it has one.
pub fn unread_citations(text: &str, read: &[Reference]) -> Vec<String> {
    let checked = section(text)
        .map(|section| check(section, read))
        .unwrap_or_default();
    checked
        .into_iter()
        .filter(|citation| citation.read.is_none())
        .map(|citation| citation.text)
        .collect()
}

/// With a warning under it, if it cites what was not read.
pub fn with_citations_checked(text: &str, read: &[Reference]) -> String {
    let warning = section(text).and_then(|section| warning(Some(&check(section, read))));
    [Some(text.to_owned()), warning]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn is_none(item: &str) -> bool {
    item.trim_matches(|c: char| !c.is_alphanumeric())
        .eq_ignore_ascii_case("none")
}

/// Whether it holds a wiki link, an address, or what ends like a file's name.
fn names_something(text: &str) -> bool {
    static FILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\[\[|\w\.(md|markdown|txt|pdf|docx|html?|csv)\b|\w/\S*\w\.[a-z]\w{0,4}\b")
            .expect("it is valid")
    });
    FILE.is_match(text) || Addresses::within(text).next().is_some()
}

/// Strikes out each mention of something that was read. What is left must name nothing, so that a true citation cannot
/// vouch for a false one on its line.
fn cited<'a>(item: &str, read: &'a [Reference]) -> Option<&'a Reference> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[\[([^\]#|]*)[^\]]*\]\]").expect("it is valid"));
    let (mut rest, mut first) = (item.to_owned(), None);
    for address in Addresses::within(item) {
        let mut spellings = Addresses::default();
        spellings.add_typed(address);
        let is_it = |page: &str| {
            [page, page.trim_end_matches('/'), &format!("{page}/")]
                .iter()
                .any(|url| spellings.contains(url))
        };
        if let Some(page) = read
            .iter()
            .find(|read| read.kind == ReferenceKind::Page && is_it(&read.id))
        {
            (rest, first) = (rest.replacen(address, ";", 1), first.or(Some(page)));
        }
    }
    let rest = folded(&percent_encoding::percent_decode_str(&rest).decode_utf8_lossy());
    let mut rest = LINK.replace_all(&rest, "[[$1]]").into_owned();
    let mut names: Vec<_> = read
        .iter()
        .flat_map(|read| names(read).into_iter().map(move |name| (name, read)))
        .collect();
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    for (name, read) in names
        .iter()
        .filter(|(name, _)| name.contains(char::is_alphanumeric))
    {
        while let Some(at) = mention(&rest, name, read) {
            rest.replace_range(at..at + name.len(), ";");
            first = first.or(Some(*read));
        }
    }
    first.filter(|_| !names_something(&rest))
}

fn names(read: &Reference) -> Vec<String> {
    let id = folded(&read.id);
    match read.kind {
        ReferenceKind::Page => Vec::new(),
        ReferenceKind::Tool | ReferenceKind::Attachment => vec![id],
        ReferenceKind::Document => {
            let tails = [0]
                .into_iter()
                .chain(id.match_indices('/').map(|(at, _)| at + 1))
                .map(|at| &id[at..]);
            let forms = tails.flat_map(|tail| {
                let stem = tail.rsplit_once('.').map_or(tail, |(stem, _)| stem);
                [
                    tail.to_owned(),
                    format!("[[{tail}]]"),
                    format!("[[{stem}]]"),
                    if stem.contains('/') { stem } else { tail }.to_owned(),
                ]
            });
            forms
                .chain([format!("[[{}]]", folded(&read.title))])
                .collect()
        }
    }
}

/// Where the name stands whole. Names hold spaces, so a word before it may be part of another name, as in “Old Plan.md”.
fn mention(text: &str, name: &str, read: &Reference) -> Option<usize> {
    let continues = |c: char| c.is_alphanumeric() || "/_-".contains(c);
    let is_unmistakable = name.starts_with("[[")
        || name.contains("__")
        || (name.contains('/') && name == folded(&read.id));
    let is_whole = |at: &usize| {
        let (before, after) = (&text[..*at], &text[at + name.len()..]);
        let follows_word = before
            .trim_end()
            .trim_end_matches(" and")
            .trim_end()
            .ends_with(char::is_alphanumeric);
        let precedes_word =
            after.trim_start().starts_with(char::is_alphanumeric) && !name.contains('.');
        !before.ends_with(continues)
            && !after.trim_start_matches('.').starts_with(continues)
            && (is_unmistakable || !(follows_word || precedes_word))
    };
    text.match_indices(name).map(|(at, _)| at).find(is_whole)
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
            ("[[Café plan#Beans|the plan]] and [[Plan]]", Some(0)),
            ("Notes/home/Café plan, on beans", Some(0)),
            ("See Notes/home/Café plan.md for more", Some(0)),
            ("Notes/work/Café plan.md", None),
            ("Notes/Old Café plan.md", None),
            ("Notes/home/Café plan two", None),
            ("Café plan.md and [[Invented]]", None),
            ("Café plan.md, Notes/code/fake.py", None),
            ("Café plan.md, en.wikipedia.org/wiki/Owl", None),
            ("Café plan.md.bak", None),
            ("Café plan.md and budget.md", None),
            ("Café plan.md, https://example.org/other", None),
            ("https://example.org/owls/barn", None),
            ("Status report of 2020", None),
        ] {
            let checked = check(&format!("\n1. {item}\nI hope this helps."), &read);
            assert_eq!(
                (checked.len(), checked[0].read.as_ref()),
                (1, expected.map(|at| &read[at])),
                "{item}"
            );
        }
        assert_eq!(check("\nNone.", &read), []);
    }

    #[test]
    fn the_section_is_found_under_its_usual_headings() {
        for heading in [
            "## Sources",
            "### sources:",
            "**Sources:**",
            "## **Sources**\r",
        ] {
            assert_eq!(
                section(&format!("Text\n{heading}\n- a\n## Next\n- b")).map(str::trim),
                Some("- a"),
                "{heading}"
            );
        }
        for answer in [
            "Sources say so.\n## Sources of noise\n- a",
            "## Sources\n",
            "```md\n## Sources\n- a\n```",
        ] {
            assert_eq!(section(answer), None, "{answer}");
        }
    }

    #[test]
    fn fuzz_checking_citations_keeps_the_answer() {
        let read = [Reference::document("Notes", "home/Büro.md", "Büro")];
        waypost_fuzz::text(
            &[
                "Yes é.\n\n## Sources\n- Notes/home/Büro.md\n- [a](https://a.test/b) “Other”\n1. [[Büro]]",
            ],
            |text| {
                assert!(with_citations_checked(text, &read).contains(text.trim()));
            },
        );
    }
}
