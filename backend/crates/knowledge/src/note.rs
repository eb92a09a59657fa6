//! A file as a document: its text, its title, the names that links may call it, and its passages.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use waypost_api::{is_markdown, split_front_matter};
use waypost_core::field;
use waypost_text::extract::{self, Format};
use waypost_text::words;

/// What is ranked by its words. Most notes are one section.
pub const SECTION_BYTES: usize = 8000;
/// What is embedded, and shown as a snippet. It fits the 512 tokens of the smallest models.
pub const PASSAGE_BYTES: usize = 1000;
const MAX_TITLE_CHARS: usize = 200;
const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;

#[derive(Default, Serialize)]
pub struct Note {
    pub path: String,
    pub stamp: String,
    pub title: String,
    pub names: Vec<String>,
    pub text: String,
    pub problem: Option<String>,
}

impl Note {
    pub async fn read(path: String, stamp: String, bytes: Result<&[u8], String>) -> Self {
        let text = match bytes {
            Ok(bytes) => extract::text(&path, bytes).await,
            Err(why) => Err(why),
        };
        let problem = match text {
            Ok(text) if extract::holds_private_key(&text) => "It holds a private key.".to_owned(),
            Ok(text) => return Self::new(path, stamp, text),
            Err(why) => why,
        };
        Self {
            path,
            stamp,
            problem: Some(problem),
            ..Self::default()
        }
    }

    fn new(path: String, stamp: String, text: String) -> Self {
        let (front, body) = match Format::of(&path) {
            Some(Format::Html) => ("", &text[..]),
            _ if is_markdown(&path) => split_front_matter(&text),
            _ => ("", ""),
        };
        let front = Some(front).filter(|front| (1..MAX_FRONT_MATTER_BYTES).contains(&front.len()));
        let front: Value = front
            .and_then(|front| serde_saphyr::from_str(front).ok())
            .unwrap_or_default();
        let name = path.rsplit('/').next().unwrap_or_default();
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let heading = body
            .trim_start()
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "));
        let title = [front["title"].as_str(), heading]
            .into_iter()
            .flatten()
            .find(|title| !title.trim().is_empty());

        // As in Obsidian, a link may give any tail of the path, and leave the extension out.
        let tails = [0]
            .into_iter()
            .chain(path.match_indices('/').map(|(at, _)| at + 1))
            .map(|at| &path[at..]);
        let tails = tails.flat_map(|tail| [tail, &tail[..tail.len() - (name.len() - stem.len())]]);
        let aliases = front["aliases"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&front["aliases"]]);
        let names = tails
            .chain(aliases.filter_map(Value::as_str))
            .map(|name| field::storable(&words::folded(name)));
        let (title, names) = (
            field::excerpt(title.unwrap_or(stem), MAX_TITLE_CHARS),
            names.collect(),
        );
        Self {
            path,
            stamp,
            title,
            names,
            text,
            problem: None,
        }
    }
}

/// Cuts text into pieces of about equal size, at the strongest break that is near. There is always at least one.
pub fn pieces(text: &str, max_bytes: usize) -> Vec<Range<usize>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while text.len() - start > max_bytes {
        let rest = &text[start..];
        let even = rest.len() / rest.len().div_ceil(max_bytes);
        let near = rest.floor_char_boundary(even * 3 / 4)
            ..rest.floor_char_boundary(max_bytes.min(even * 5 / 4));
        let at = |mark: &&str| {
            rest[near.clone()]
                .rfind(mark)
                .map(|at| near.start + at + mark.len())
        };
        let end = start
            + ["\n\n", "\n", ". ", " "]
                .iter()
                .find_map(at)
                .unwrap_or(near.end);
        pieces.push(start..end);
        start = end;
    }
    pieces.push(start..text.len());
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_named_by_its_front_matter_its_heading_or_its_file() {
        let note = |text: &str| Note::new("Home/Cafe\u{301}.MD".into(), String::new(), text.into());
        let titled = note("---\ntitle: Coffee\naliases: [Beans]\n---\n# Other");
        assert_eq!(titled.title, "Coffee");
        assert_eq!(
            titled.names,
            ["home/café.md", "home/café", "café.md", "café", "beans"]
        );
        assert_eq!(note("---\n: [broken\n---\n\n# Heading").title, "Heading");
        assert_eq!(note("Text").title, "Cafe\u{301}");
    }

    proptest::proptest! {
        #[test]
        fn pieces_are_the_whole_text_and_none_is_too_large(text in "[a🦉 .\n]{0,400}") {
            let pieces: Vec<_> = pieces(&text, 40).into_iter().map(|piece| &text[piece]).collect();
            assert!(pieces.iter().all(|piece| piece.len() <= 40));
            assert_eq!(pieces.concat(), text);
        }
    }

    #[test]
    fn fuzz_a_note_has_text_that_postgres_can_hold() {
        waypost_fuzz::bytes(
            &["---\ntitle: é\naliases: [a, b]\ntags:\n  - x\n---\n# Büro\nSee [[Other|it]].\n"],
            |bytes| {
                let note = waypost_fuzz::block_on(Note::read(
                    "a/b.md".to_owned(),
                    String::new(),
                    Ok(bytes),
                ));
                assert!(
                    !serde_json::json!(note)
                        .to_string()
                        .replace(r"\\", "")
                        .contains(r"\u0000")
                );
            },
        );
    }
}
