//! Tracks the web addresses that a chat may fetch. A model cannot make up an address, so it cannot
//! leak a note by putting it into one.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;
use waypost_api::{Reference, ReferenceKind};

/// These characters may belong to the sentence around an address, and not to the address.
const TRAILING_PUNCTUATION: &str = ".,;:!?)]}'*_’»。";
const MAX_ENDINGS_PER_ADDRESS: usize = 8;

/// The addresses that the person typed, and those that a web search returned.
#[derive(Default, Clone)]
pub struct Addresses(HashSet<Url>);

impl Addresses {
    /// Adds the addresses in a person's text. Where an address ends in a sentence is a guess, so it
    /// is added with each likely ending.
    pub fn add_typed(&mut self, text: &str) {
        for mut address in Self::find_in(text) {
            for _ in 0..MAX_ENDINGS_PER_ADDRESS {
                self.add_with_any_scheme(address);
                match address.strip_suffix(|c| TRAILING_PUNCTUATION.contains(c)) {
                    Some(shorter) => address = shorter,
                    None => break,
                }
            }
        }
    }

    /// Adds the pages among `references` that a web search returned.
    pub fn add_found<'a>(&mut self, references: impl IntoIterator<Item = &'a Reference>) {
        for reference in references {
            if reference.kind == ReferenceKind::Page && reference.is_snippet {
                self.add(&reference.id);
            }
        }
    }

    pub fn contains(&self, address: &str) -> bool {
        parse_web_url(address).is_some_and(|url| self.contains_url(&url))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Finds everything in `text` that looks like a web address. Without a scheme, a dot is not
    /// enough, because file names have one too: it takes `www.`, a well-known ending or a path.
    pub fn find_in(text: &str) -> impl Iterator<Item = &str> {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(address_pattern);
        ADDRESS
            .captures_iter(text)
            .filter_map(|found| found.name("bare").or(found.get(0)))
            .map(|found| found.as_str())
    }

    pub(super) fn contains_url(&self, url: &Url) -> bool {
        self.0.contains(url)
    }

    fn add_with_any_scheme(&mut self, address: &str) {
        self.add(address);
        if !address.contains("://") {
            self.add(&format!("https://{address}"));
            self.add(&format!("http://{address}"));
        }
    }

    fn add(&mut self, address: &str) {
        if let Some(url) = parse_web_url(address) {
            self.0.insert(url);
        }
    }
}

/// Parses an `http` or `https` URL, and drops its fragment, which is never sent.
pub(super) fn parse_web_url(address: &str) -> Option<Url> {
    let mut url = Url::parse(address.trim()).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    url.set_fragment(None);
    Some(url)
}

/// Builds the pattern of an address. One without a scheme is captured in the group `bare`.
fn address_pattern() -> Regex {
    let host = r"[a-z0-9-]+(\.[a-z0-9-]+)*";
    // A closing bracket ends the address if it is the end of a Markdown link's text.
    let character = r#"([^\s<>"`“”\]]|\][^\s(])"#;

    let well_known =
        format!(r"(www\.{host}|{host}\.(com|org|net|io|dev|edu|gov))\b(/{character}*)?");
    let with_path = format!(r"{host}\.[a-z]{{2,}}/{character}*");
    let pattern =
        format!(r"(?i)https?://{character}+|(^|[\s(\[<“])(?<bare>{well_known}|{with_path})");
    Regex::new(&pattern).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_however_it_is_typed_and_nothing_can_be_added_to_it() {
        let mut addresses = Addresses::default();
        addresses.add_typed(
            "See (HTTPS://A.example/x?y=1), [https://b.example](https://c.example/Owl_(bird)) \
             or example.org.",
        );

        for typed in [
            "https://a.example/x?y=1#top",
            "https://b.example",
            "https://c.example/Owl_(bird)",
            "https://example.org",
        ] {
            assert!(addresses.contains(typed), "{typed}");
        }
        for altered in [
            "https://a.example/x?y=1&note=secret",
            "https://a.example/",
            "https://secret.example.org",
            "https://u@example.org",
        ] {
            assert!(!addresses.contains(altered), "{altered}");
        }
    }

    #[test]
    fn file_names_and_email_addresses_are_not_web_addresses() {
        let found = Addresses::find_in("notes.md, src/main.rs and me@example.com");
        assert_eq!(found.count(), 0);
    }
}
