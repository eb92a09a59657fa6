//! Makes any text safe to store in Postgres, to quote in a message, or to print to a terminal.

use serde_json::Value;

/// Replaces each NUL with the replacement character, because Postgres holds no NUL in `text` or in
/// `jsonb`.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Applies [`storable`] to every string and every key in a JSON value.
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

/// Returns the text as one line. A line longer than `max_chars` is cut there, and gets an ellipsis.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    // The words are joined lazily, so that a long text is not copied whole.
    let mut chars = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    storable(&line)
}

/// Replaces control characters, so that a text cannot move a terminal's cursor or set its title.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace('\r', "").replace(is_unsafe, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_escape_sequence_reaches_a_terminal() {
        assert_eq!(
            printable("a\x1b]0;title\x07\u{9b}2J\r\n\tñ"),
            "a\u{fffd}]0;title\u{fffd}\u{fffd}2J\n\tñ"
        );
    }

    #[test]
    fn an_excerpt_is_one_line_cut_between_characters() {
        assert_eq!(excerpt(" a\n\n b\0 ", 10), "a b\u{fffd}");
        assert_eq!(excerpt("🦉🦉🦉", 2), "🦉🦉…");
    }
}
