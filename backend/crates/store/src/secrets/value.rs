//! A resolved secret, which cannot be serialised or printed, and can take itself out of other text.

use std::collections::HashSet;

use secrecy::{ExposeSecret, SecretString};

pub(super) const MAX_BYTES: usize = 16 * 1024;

/// Providers echo keys cut short, masked or escaped, so any stretch of this length counts as the key.
const TELLING_LENGTH: usize = 8;

#[derive(Debug, Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Trims what editors and terminals leave around a key. The error continues a sentence that begins with its name.
    pub fn new(raw: &str) -> Result<Self, &'static str> {
        let value = raw.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if value.is_empty() {
            Err("is empty")
        } else if value.len() > MAX_BYTES {
            Err("is larger than 16 KiB")
        } else if value.contains(['\n', '\r']) {
            Err("has a line break inside it")
        } else if !value
            .bytes()
            .all(|byte| byte.is_ascii_graphic() || byte == b' ')
        {
            Err("has a character that is not printable ASCII")
        } else {
            Ok(Self(value.into()))
        }
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn scrub(&self, text: &str) -> String {
        let key = self.expose().as_bytes();
        let length = key.len().min(TELLING_LENGTH);
        let stretches: HashSet<_> = key.windows(length).collect();
        let mut scrubbed = String::new();
        let mut hidden_until = None;
        for (at, c) in text.char_indices() {
            if text
                .as_bytes()
                .get(at..at + length)
                .is_some_and(|here| stretches.contains(here))
            {
                if hidden_until.is_none_or(|end| end < at) {
                    scrubbed.push_str("[secret]");
                }
                hidden_until = Some(at + length);
            }
            if hidden_until.is_none_or(|end| end <= at) {
                scrubbed.push(c);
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
