//! The checks that fields of every kind of object share. Each returns the value as it is stored, or
//! an error that names the field.

mod json;
mod sanitize;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use url::Url;
use waypost_api::Usd;

pub use self::json::{
    deserialize, deserialize_strict, json_object, missing, not_json, unknown, without_bom,
};
pub use self::sanitize::{excerpt, printable, storable, storable_json};
use crate::error::{Error, Result};

const MAX_NAME_CHARS: usize = 64;
const MAX_IDEMPOTENCY_KEY_CHARS: usize = 200;
const MAX_PATH_CHARS: usize = 600;
const MAX_ADDRESS_CHARS: usize = 2000;
const MAX_SPEND_LIMIT: u32 = 1_000_000_000;

/// Trims a name, and checks that it is safe as one segment of a URL and as a metric label.
pub fn name(typed: &str, reserved: &[&str]) -> Result<String> {
    let mut name = text("name", typed, MAX_NAME_CHARS)?;
    // An accent may come as a character of its own, as it does on a Mac.
    if name.contains(|c: char| is_combining_mark(c) && !c.is_alphanumeric()) {
        name = name.nfc().collect();
    }

    if name.is_empty() {
        return Err(Error::invalid("name", "Enter a name."));
    }
    if !name.starts_with(char::is_alphanumeric) {
        let message = "A name begins with a letter or a digit.";
        return Err(Error::invalid("name", message));
    }
    if let Some(forbidden) = name.chars().find(|c| !is_name_char(*c)) {
        let message =
            format!("A name cannot hold {forbidden:?}. Use letters, digits, spaces and - _ . ( )");
        return Err(Error::invalid("name", message));
    }
    if reserved.iter().any(|word| word.eq_ignore_ascii_case(&name)) {
        let message = format!("The name “{name}” is reserved. Choose another.");
        return Err(Error::invalid("name", message));
    }
    Ok(name)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || " -_.()".contains(c)
}

/// Trims free text, checks its length, and makes it [`storable`].
pub fn text(field: &str, typed: &str, max_chars: usize) -> Result<String> {
    let text = typed.trim();
    let is_too_long = text.chars().nth(max_chars).is_some();
    if is_too_long {
        let message = format!("“{field}” is longer than {max_chars} characters.");
        return Err(Error::invalid(field, message));
    }
    Ok(storable(text))
}

pub fn idempotency_key(typed: &str) -> Result<String> {
    let key = text("idempotency_key", typed, MAX_IDEMPOTENCY_KEY_CHARS)?;
    if key.is_empty() {
        let message = "The idempotency key is empty.";
        return Err(Error::invalid("idempotency_key", message));
    }
    Ok(key)
}

/// Returns a relative path with single slashes and none at its ends. It refuses `..`.
pub fn relative_path(field: &str, typed: &str) -> Result<String> {
    let path = text(field, typed, MAX_PATH_CHARS)?;
    let segments: Vec<_> = path
        .split('/')
        .filter(|segment| !matches!(*segment, "" | "."))
        .collect();
    if segments.contains(&"..") {
        return Err(Error::invalid(field, "A path cannot hold “..”."));
    }
    Ok(segments.join("/"))
}

/// Parses an HTTP or HTTPS URL. An error never repeats the text, because people put keys in URLs.
pub fn web_address(field: &str, typed: &str) -> Result<Url> {
    let address = text(field, typed, MAX_ADDRESS_CHARS)?;
    let url = match Url::parse(&address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => {
            let message = "Give an address that begins with http:// or https://.";
            return Err(Error::invalid(field, message));
        }
    };
    if !url.username().is_empty() || url.password().is_some() {
        let message = "The address cannot hold a user or a password. Give the key separately.";
        return Err(Error::invalid(field, message));
    }
    Ok(url)
}

/// Checks the amount of a budget or a cap. `None` means no limit.
pub fn spend_limit(field: &str, limit: Option<Usd>) -> Result<()> {
    if limit.is_some_and(|limit| limit < Usd::ZERO || limit.0 > MAX_SPEND_LIMIT.into()) {
        let message = format!("A limit on spend is 0 to {MAX_SPEND_LIMIT} dollars.");
        return Err(Error::invalid(field, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_trimmed_and_composed() {
        assert_eq!(name("  GLM (Z.ai) ", &[]).unwrap(), "GLM (Z.ai)");
        assert_eq!(name("Küche", &[]).unwrap(), "Küche");
        assert_eq!(name("Ku\u{308}che", &[]).unwrap(), "Küche");
    }

    #[test]
    fn a_bad_name_is_refused_with_the_cause() {
        for (typed, cause) in [
            (" ", "Enter"),
            ("..", "begins"),
            ("a/b", "'/'"),
            ("AUTO", "reserved"),
            (&"n".repeat(65), "64"),
        ] {
            let error = name(typed, &["auto"]).unwrap_err();
            assert!(error.message.contains(cause), "{typed}");
        }
    }
}
