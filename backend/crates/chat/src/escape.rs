//! Makes names and other outside text safe to put into Markdown.

use waypost_core::field::excerpt;

const MARKDOWN_SYNTAX: &str = "\\`*_[]<>~|&$";
const MAX_CHARS: usize = 1000;

/// Returns the text as one line of Markdown in which no character has a special meaning.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in excerpt(text, MAX_CHARS).chars() {
        if MARKDOWN_SYNTAX.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
