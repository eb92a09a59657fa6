//! The web tools, and the addresses that a chat may fetch. A model cannot make one up, so it cannot put a note in one.

mod fetch;
mod guard;
mod search;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;
use waypost_api::{Reference, ReferenceKind};

pub use self::guard::host_and_port;

/// Those that the person typed, and those that a web search returned.
#[derive(Default, Clone)]
pub struct Addresses(HashSet<Url>);

impl Addresses {
    /// Where an address ends in a sentence is a guess, so each likely end is taken.
    pub fn add_typed(&mut self, words: &str) {
        for typed in Self::within(words) {
            let ends = std::iter::successors(Some(typed), |typed| {
                typed.strip_suffix(|c| ".,;:!?)]}'*_’»。".contains(c))
            });
            for typed in ends.take(8) {
                let spellings = [
                    typed.to_owned(),
                    format!("https://{typed}"),
                    format!("http://{typed}"),
                ];
                self.0.extend(
                    spellings
                        .iter()
                        .take(if typed.contains("://") { 1 } else { 3 })
                        .filter_map(|url| Self::parse(url)),
                );
            }
        }
    }

    pub fn add_found<'a>(&mut self, read: impl IntoIterator<Item = &'a Reference>) {
        let found = read
            .into_iter()
            .filter(|read| read.kind == ReferenceKind::Page && read.is_snippet);
        self.0
            .extend(found.filter_map(|page| Self::parse(&page.id)));
    }

    pub fn contains(&self, address: &str) -> bool {
        Self::parse(address).is_some_and(|url| self.0.contains(&url))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What looks like an address. Without a scheme, that takes more than a dot, which a file's name has too.
    pub fn within(text: &str) -> impl Iterator<Item = &str> {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            let (host, rest) = (r"[a-z0-9-]+(\.[a-z0-9-]+)*", r#"([^\s<>"`“”\]]|\][^\s(])"#);
            let bare = format!(
                r"(www\.{host}|{host}\.(com|org|net|io|dev|edu|gov))\b(/{rest}*)?|{host}\.[a-z]{{2,}}/{rest}*"
            );
            Regex::new(&format!(
                r"(?i)https?://{rest}+|(^|[\s(\[<“])(?<bare>{bare})"
            ))
            .expect("it is valid")
        });
        ADDRESS
            .captures_iter(text)
            .filter_map(|found| found.name("bare").or(found.get(0)))
            .map(|found| found.as_str())
    }

    /// Without the fragment, which is never sent.
    fn parse(address: &str) -> Option<Url> {
        let mut url = Url::parse(address.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))?;
        url.set_fragment(None);
        Some(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_however_it_is_typed_and_nothing_can_be_added_to_it() {
        let mut typed = Addresses::default();
        typed.add_typed(
            "See (HTTPS://A.example/x?y=1), [https://b.example](https://c.example/Owl_(bird)) or example.org.",
        );
        for known in [
            "https://a.example/x?y=1#top",
            "https://b.example",
            "https://c.example/Owl_(bird)",
            "https://example.org",
        ] {
            assert!(typed.contains(known), "{known}");
        }
        for other in [
            "https://a.example/x?y=1&note=secret",
            "https://a.example/",
            "https://secret.example.org",
            "https://u@example.org",
        ] {
            assert!(!typed.contains(other), "{other}");
        }
        assert_eq!(
            Addresses::within("notes.md, src/main.rs and me@example.com").count(),
            0
        );
    }
}
