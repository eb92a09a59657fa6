//! Separates the words that a person wrote from the text that they pasted or quoted.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// Only this much of a message is read.
const MAX_READ_BYTES: usize = 64 << 10;

static PASTED: LazyLock<Regex> = LazyLock::new(|| {
    let fenced_block = r"(?s:```.*?(?:```|\z)|~~~.*?(?:~~~|\z))";
    let quoted_or_indented_line = r"(?m:^[ ]{0,3}>.*|^(?:[ ]{4}|\t).*)";
    let inline_code = r"`[^`\n]+`";
    let address_or_identifier = r"\S*(?:://|www\.|\w[@\\_]\w|/\S+/)\S*";
    let pattern =
        format!("{fenced_block}|{quoted_or_indented_line}|{inline_code}|{address_or_identifier}");
    Regex::new(&pattern).expect("the pattern is valid")
});

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#""[^"]*"|„[^“”"]*[“”"]|“[^”]*”|«[^»]*»|»[^«]*«|\B['‘][^\n]+?['’]\B"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Returns the message in lower case, without code, addresses and quotations. A message that is
/// nothing but quoted speech keeps its quotations.
pub(super) fn own_words(message: &str) -> String {
    let opening = &message[..message.floor_char_boundary(MAX_READ_BYTES)];
    let typed = PASTED.replace_all(opening.trim_start(), " ");
    let unquoted = QUOTED.replace_all(&typed, " ");
    let words: &str = if unquoted.contains(char::is_alphabetic) {
        &unquoted
    } else {
        &typed
    };
    words.nfc().collect::<String>().to_lowercase()
}

/// Returns the first or the last of several lines, if that line asks about the others.
///
/// People paste a log or a letter without marking it, and put their question above or below it.
pub(super) fn question_line(words: &str) -> Option<&str> {
    let mut lines = words.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next()?;
    let last = lines.next_back()?;
    if last.ends_with('?') && !first.ends_with('?') {
        Some(last)
    } else if first.ends_with(['?', ':']) {
        Some(first)
    } else {
        None
    }
}
