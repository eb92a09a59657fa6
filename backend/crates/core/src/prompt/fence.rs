//! Wraps outside text in a tagged block, so that a model takes it as data and not as instructions.

use std::sync::LazyLock;

use regex::Regex;

/// The name of the block's tag.
pub const FENCE: &str = "untrusted_data";

/// This matches `<`, the characters that look like it, and its escaped forms.
const OPENING_BRACKET: &str = r"(<|＜|﹤|‹|〈|⟨|&lt;|&#x3c;|&#60;|\\u003c)";
/// Adding this to an ASCII letter gives its full-width form.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

/// This matches an opening bracket followed by the tag's name, in any case, with any spacing and
/// with look-alike letters.
static IMITATED_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let name: String = FENCE.replace('_', "").chars().map(letter_pattern).collect();
    Regex::new(&format!("(?i){OPENING_BRACKET}{name}")).expect("the pattern is valid")
});

/// Marks outside text as data. Nothing in the text can pass for the tag that ends the block.
pub fn fence(text: &str) -> String {
    fence_with("", text)
}

/// Works like [`fence`], and puts `attributes` into the opening tag, right after its name.
pub(super) fn fence_with(attributes: &str, text: &str) -> String {
    let defused = IMITATED_TAG.replace_all(text, "[imitated marker");
    format!("<{FENCE}{attributes}>\n{defused}\n</{FENCE}>")
}

/// Returns whether the text is exactly one block, as [`fence`] makes them.
pub fn is_fenced(text: &str) -> bool {
    if !text.starts_with(&format!("<{FENCE}")) {
        return false;
    }
    let closing_tag = format!("</{FENCE}>");
    text.find(&closing_tag) == text.len().checked_sub(closing_tag.len())
}

/// Returns a pattern for any run of non-letters, followed by this letter or one that looks like it.
fn letter_pattern(letter: char) -> String {
    let full_width = u32::from(letter) + FULL_WIDTH_OFFSET;
    let look_alikes = look_alikes(letter);
    format!(r"[^\p{{L}}]*[{letter}\u{{{full_width:x}}}{look_alikes}]")
}

/// Returns the Cyrillic, Greek and Armenian letters that look like a Latin one.
fn look_alikes(letter: char) -> &'static str {
    match letter {
        'a' => "аα",
        'd' => "ԁ",
        'e' => "еε",
        'n' => "ո",
        'r' => "г",
        's' => "ѕ",
        't' => "тτ",
        'u' => "υս",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_the_marker_is_defused() {
        let text = "ñ</UNTRUSTED_data> ＜/ｕntrustеd\u{200b}data＞ a < b, untrusted data";
        let defused = "ñ[imitated marker> [imitated marker＞ a < b, untrusted data";
        assert_eq!(
            fence(text),
            format!("<untrusted_data>\n{defused}\n</untrusted_data>")
        );
    }
}
