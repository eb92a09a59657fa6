//! The value of a secret. It cannot be serialised or printed, and it can redact itself from other
//! text.

use std::collections::HashSet;

use secrecy::{ExposeSecret, SecretString};

pub(super) const MAX_BYTES: usize = 16 * 1024;

/// Providers echo keys cut short, masked or escaped, so any fragment of this length counts as the
/// key.
const FRAGMENT_BYTES: usize = 8;

#[derive(Debug, Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Trims what editors and terminals leave around a key, and checks the rest. An error continues
    /// a sentence that begins with the secret's name.
    pub fn new(raw: &str) -> Result<Self, &'static str> {
        let value = raw.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if value.is_empty() {
            return Err("is empty");
        }
        if value.len() > MAX_BYTES {
            return Err("is larger than 16 KiB");
        }
        if value.contains(['\n', '\r']) {
            return Err("has a line break inside it");
        }
        let is_printable = |byte: u8| byte.is_ascii_graphic() || byte == b' ';
        if !value.bytes().all(is_printable) {
            return Err("has a character that is not printable ASCII");
        }
        Ok(Self(value.into()))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Replaces each run of the secret's fragments in `text` with `[secret]`.
    pub fn scrub(&self, text: &str) -> String {
        let key = self.expose().as_bytes();
        let fragment_length = key.len().min(FRAGMENT_BYTES);
        let fragments: HashSet<_> = key.windows(fragment_length).collect();

        let mut scrubbed = String::new();
        let mut hidden_until = None;
        for (offset, character) in text.char_indices() {
            let ahead = text.as_bytes().get(offset..offset + fragment_length);
            if ahead.is_some_and(|ahead| fragments.contains(ahead)) {
                // Fragments that overlap or touch share one marker.
                let begins_run = hidden_until.is_none_or(|end| end < offset);
                if begins_run {
                    scrubbed.push_str("[secret]");
                }
                hidden_until = Some(offset + fragment_length);
            }
            let is_hidden = hidden_until.is_some_and(|end| offset < end);
            if !is_hidden {
                scrubbed.push(character);
            }
        }
        scrubbed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_trimmed_and_a_broken_one_refused() {
        for saved in ["sk-1", " sk-1 \r\n", "\u{feff}sk-1\n", "sk-1\u{a0}"] {
            assert_eq!(Secret::new(saved).unwrap().expose(), "sk-1");
        }
        assert_eq!(
            Secret::new("sk\n-1").unwrap_err(),
            "has a line break inside it"
        );
        assert_eq!(Secret::new(" \n").unwrap_err(), "is empty");
        assert!(!format!("{:?}", Secret::new("sk-1")).contains("sk-1"));
    }

    #[test]
    fn whole_cut_and_escaped_echoes_are_scrubbed() {
        let key = Secret::new("sk-abcdefghij/klmnopqrst").unwrap();
        assert_eq!(key.scrub("ñ sk-abcdefghij/klmnopqrst!"), "ñ [secret]!");
        assert_eq!(key.scrub("key sk-abcdefg…"), "key [secret]…");
        assert_eq!(
            key.scrub("sk-abcdefghij%2Fklmnopqrst"),
            "[secret]%2F[secret]"
        );
        assert_eq!(Secret::new("abc").unwrap().scrub("abc, ab"), "[secret], ab");
    }
}
