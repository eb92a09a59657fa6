//! Recognises the chunks of a stream that hold only more text, without parsing them in full.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// Remembers what stood around the content of the last chunk that was only text. Most providers
/// repeat that in the next chunk, of which only the content then needs parsing.
#[derive(Default)]
pub(super) struct TextChunks {
    before_content: String,
    after_content: String,
}

impl TextChunks {
    /// Returns the size of a chunk's text, or `None` if it holds more than one choice's text.
    pub fn text_bytes(&mut self, chunk: &str) -> Option<usize> {
        let content = match self.content_if_like_last(chunk) {
            Some(content) => content,
            None => {
                let content = content_if_text_only(chunk)?;
                self.remember(chunk, content);
                content
            }
        };
        // The raw content has a quote at each end.
        Some(content.len().saturating_sub(2))
    }

    fn content_if_like_last<'a>(&self, chunk: &'a str) -> Option<&'a str> {
        if self.before_content.is_empty() {
            return None;
        }
        let rest = chunk.strip_prefix(&self.before_content)?;
        let between = rest.strip_suffix(&self.after_content)?;
        // This fails unless it is exactly one value, so no further field can hide in it.
        let content: &RawValue = serde_json::from_str(between).ok()?;
        Some(content.get())
    }

    /// `content` must be a slice of `chunk`.
    fn remember(&mut self, chunk: &str, content: &str) {
        let start = content.as_ptr().addr() - chunk.as_ptr().addr();
        let end = start + content.len();
        chunk[..start].clone_into(&mut self.before_content);
        chunk[end..].clone_into(&mut self.after_content);
    }
}

/// Returns the content as raw JSON, unless the chunk holds more than that.
fn content_if_text_only(chunk: &str) -> Option<&str> {
    let outline: ChunkOutline<'_> = serde_json::from_str(chunk).ok()?;
    let choice = &outline.choices[0];
    let is_text_only = outline.usage.is_none()
        && outline.error.is_none()
        && choice.finish_reason.is_none()
        && choice.delta.tool_calls.is_none();
    is_text_only.then_some(choice.delta.content.get())
}

/// Just enough of a chunk to tell that it is only more text. Reading it allocates nothing.
#[derive(Deserialize)]
struct ChunkOutline<'a> {
    #[serde(borrow)]
    choices: [ChoiceOutline<'a>; 1],
    usage: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ChoiceOutline<'a> {
    #[serde(borrow)]
    delta: DeltaOutline<'a>,
    finish_reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct DeltaOutline<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    tool_calls: Option<IgnoredAny>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(content: &str, finish_reason: &str) -> String {
        format!(
            r#"{{"choices":[{{"delta":{{"content":{content}}},"finish_reason":{finish_reason}}}]}}"#
        )
    }

    #[test]
    fn a_chunk_reads_the_same_alone_and_after_another() {
        let cases = [
            (chunk(r#""ñandú""#, "null"), Some(7)),
            (chunk(r#""a\"b""#, "null"), Some(4)),
            (chunk(r#""""#, "null"), Some(0)),
            (chunk(r#""end""#, r#""stop""#), None),
            (chunk(r#""a","tool_calls":[{}]"#, "null"), None),
            (chunk(r#""a"}},{"delta":{"content":"b""#, "null"), None),
            (chunk(r#""unclosed"#, "null"), None),
            (r#""bare""#.to_owned(), None),
        ];
        for (next, expected) in cases {
            assert_eq!(TextChunks::default().text_bytes(&next), expected, "{next}");

            let mut chunks = TextChunks::default();
            assert_eq!(chunks.text_bytes(&chunk(r#""Hi""#, "null")), Some(2));
            assert_eq!(chunks.text_bytes(&next), expected, "{next}");
        }
    }
}
