//! The checks that fields of every kind of object share: names, lengths, and text that Postgres can hold.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use url::Url;
use waypost_api::Usd;

use crate::error::{Error, Kind, Result};

const MAX_NAME_CHARS: usize = 64;
const MAX_PATH_CHARS: usize = 600;
const MAX_ADDRESS_CHARS: usize = 2000;
const MAX_SPEND_LIMIT: u32 = 1_000_000_000;

/// A name that is safe as one segment of a URL and as a metric label, without the space around it.
pub fn name(typed: &str, reserved: &[&str]) -> Result<String> {
    let mut name = text("name", typed, MAX_NAME_CHARS)?;
    // An accent may come as a character of its own, as on a Mac.
    if name.contains(|c: char| is_combining_mark(c) && !c.is_alphanumeric()) {
        name = name.nfc().collect();
    }
    let problem = if name.is_empty() {
        "Enter a name.".to_owned()
    } else if !name.starts_with(char::is_alphanumeric) {
        "A name begins with a letter or a digit.".to_owned()
    } else if let Some(odd) = name
        .chars()
        .find(|&c| !c.is_alphanumeric() && !" -_.()".contains(c))
    {
        format!("A name cannot hold {odd:?}. Use letters, digits, spaces and - _ . ( )")
    } else if reserved.iter().any(|word| word.eq_ignore_ascii_case(&name)) {
        format!("The name “{name}” is reserved. Choose another.")
    } else {
        return Ok(name);
    };
    Err(Error::invalid("name", problem))
}

/// Free text, without the space around it.
pub fn text(field: &str, typed: &str, max_chars: usize) -> Result<String> {
    let text = typed.trim();
    if text.chars().nth(max_chars).is_some() {
        return Err(Error::invalid(
            field,
            format!("“{field}” is longer than {max_chars} characters."),
        ));
    }
    Ok(storable(text))
}

/// `what` begins the sentence of an error.
pub fn json_object(what: &str, bytes: &[u8]) -> Result<Map<String, Value>> {
    match serde_json::from_slice(without_bom(bytes)) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(Error::new(
            Kind::Invalid,
            format!("{what} must be a JSON object."),
        )),
        Err(error) => Err(not_json(what, &error)),
    }
}

pub fn not_json(what: &str, error: &serde_json::Error) -> Error {
    let message = match error.to_string() {
        deep if deep.starts_with("recursion limit") => {
            format!("{what} is nested too deeply: the limit is 127 levels.")
        }
        other => format!("{what} is not valid JSON in UTF-8: {other}."),
    };
    Error::new(Kind::Malformed, message)
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Reads the value at the path `under`. An error names the field, and never repeats a value, which may be a key.
pub fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(under: &str, source: D) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let path = format!("{under}.{}", error.path()).replace(".[", "[");
        let (path, said) = (path.trim_matches('.'), error.inner().to_string());
        let said = said
            .rsplit_once(" at line ")
            .map_or(said.as_str(), |(said, _)| said);
        if let Some(name) = said.strip_prefix("missing field `") {
            return missing(
                format!("{path}.{}", name.trim_end_matches('`')).trim_start_matches('.'),
            );
        }
        let message = match said
            .rsplit_once(", expected ")
            .map(|(_, expected)| expected)
        {
            Some(expected) => format!("“{path}” must be {}.", in_json_words(expected)),
            None => format!("“{path}” is not a valid value."),
        };
        Error::invalid(path, message)
    })
}

/// Like [`read`], but refuses an unknown field, since a mistyped one would be lost without a word.
pub fn strictly<T: serde::de::DeserializeOwned>(body: Value) -> Result<T> {
    let mut first = None;
    let mut note = |path: serde_ignored::Path<'_>| {
        first.get_or_insert_with(|| field_name(&path));
    };
    let value = read("", serde_ignored::Deserializer::new(body, &mut note))?;
    first.map_or(Ok(value), |path| Err(unknown(&path)))
}

pub fn unknown(path: &str) -> Error {
    let field = excerpt(path.trim_start_matches('.'), 64);
    Error::invalid(&field, format!("There is no field “{field}” here."))
}

fn field_name(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_name(parent)),
        Path::Map { parent, key } => format!("{}.{key}", field_name(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => field_name(parent),
    }
}

pub fn idempotency_key(typed: &str) -> Result<String> {
    const MAX_CHARS: usize = 200;
    let key = text("idempotency_key", typed, MAX_CHARS)?;
    if key.is_empty() {
        return Err(Error::invalid(
            "idempotency_key",
            "The idempotency key is empty.",
        ));
    }
    Ok(key)
}

pub fn missing(field: &str) -> Error {
    Error::invalid(field, format!("“{field}” is missing."))
}

fn in_json_words(expected: &str) -> &str {
    match expected {
        "a sequence" => "a list",
        "i32" | "u32" | "i64" | "usize" => "a whole number",
        _ if expected == "a map" || expected.starts_with("struct ") => "an object",
        _ if expected.contains("Decimal") => "a number of dollars",
        _ => expected,
    }
}

/// A path within something, with single slashes and none at its ends.
pub fn relative_path(field: &str, typed: &str) -> Result<String> {
    let path = text(field, typed, MAX_PATH_CHARS)?;
    let names: Vec<_> = path
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    if names.contains(&"..") {
        return Err(Error::invalid(field, "A path cannot hold “..”."));
    }
    Ok(names.join("/"))
}

/// An error never repeats the text: people put keys in URLs.
pub fn web_address(field: &str, typed: &str) -> Result<Url> {
    let url = Url::parse(&text(field, typed, MAX_ADDRESS_CHARS)?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::invalid(
            field,
            "Give an address that begins with http:// or https://.",
        )
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::invalid(
            field,
            "The address cannot hold a user or a password. Give the key separately.",
        ));
    }
    Ok(url)
}

/// A budget or a cap.
pub fn spend_limit(field: &str, limit: Option<Usd>) -> Result<()> {
    if limit.is_some_and(|limit| limit < Usd::ZERO || limit.0 > MAX_SPEND_LIMIT.into()) {
        return Err(Error::invalid(
            field,
            format!("A limit on spend is 0 to {MAX_SPEND_LIMIT} dollars."),
        ));
    }
    Ok(())
}

/// Postgres holds no NUL, in `text` or in `jsonb`, so it becomes the replacement character.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub fn storable_json(value: Value) -> Value {
    match value {
        Value::String(text) => storable(&text).into(),
        Value::Array(items) => items.into_iter().map(storable_json).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (storable(&key), storable_json(value)))
            .collect(),
        other => other,
    }
}

/// One line of at most `max_chars`, with an ellipsis where it was cut.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut chars = text
        .split_whitespace()
        .flat_map(|word| [' '].into_iter().chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    storable(&line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_trimmed_and_odd_ones_refused_with_the_cause() {
        assert_eq!(name("  GLM (Z.ai) ", &[]).unwrap(), "GLM (Z.ai)");
        assert_eq!(
            ["Küche", "Ku\u{308}che"].map(|typed| name(typed, &[]).unwrap()),
            ["Küche"; 2]
        );
        for (typed, cause) in [
            (" ", "Enter"),
            ("..", "begins"),
            ("a/b", "'/'"),
            ("AUTO", "reserved"),
            (&"n".repeat(65), "64"),
        ] {
            assert!(
                name(typed, &["auto"]).unwrap_err().message.contains(cause),
                "{typed}"
            );
        }
    }

    #[test]
    fn an_excerpt_is_one_line_cut_between_characters() {
        assert_eq!(excerpt(" a\n\n b\0 ", 10), "a b\u{fffd}");
        assert_eq!(excerpt("🦉🦉🦉", 2), "🦉🦉…");
    }
}
