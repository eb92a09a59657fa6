//! Separates reasoning that a model writes inline, between `<think>` tags, from its answer.

use waypost_api::Part;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Only a tag that opens the reply counts: one further on is the model writing about tags.
#[derive(Default)]
pub struct ThinkSplitter {
    place: Place,
    /// Text that may turn out to be a tag, or space that may turn out to be all there is.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    Start,
    BeforeThought,
    Thought,
    BeforeAnswer,
    Answer,
}

impl ThinkSplitter {
    pub fn feed(&mut self, piece: &str) -> Vec<Part> {
        self.held.push_str(piece);
        let mut parts = Vec::new();
        loop {
            let trimmed = self.held.trim_start();
            let space = self.held.len() - trimmed.len();
            // How much to emit, how much more to drop, and where that leaves the reply.
            let (emit, skip, next) = match self.place {
                Place::Start if trimmed.starts_with(OPEN) => {
                    (0, space + OPEN.len(), Place::BeforeThought)
                }
                Place::Start if OPEN.starts_with(trimmed) => break,
                // Indentation on the first line may be a code block.
                Place::Start => (
                    0,
                    self.held[..space].rfind('\n').map_or(0, |at| at + 1),
                    Place::Answer,
                ),
                Place::BeforeThought | Place::BeforeAnswer if trimmed.is_empty() => break,
                Place::BeforeThought => (0, space, Place::Thought),
                Place::BeforeAnswer => (0, space, Place::Answer),
                Place::Thought => match self.held.find(CLOSE) {
                    Some(at) => (at, CLOSE.len(), Place::BeforeAnswer),
                    None => {
                        let tag = self
                            .held
                            .rfind('<')
                            .filter(|at| CLOSE.starts_with(&self.held[*at..]));
                        (tag.unwrap_or(self.held.len()), 0, Place::Thought)
                    }
                },
                Place::Answer => (self.held.len(), 0, Place::Answer),
            };
            parts.extend(self.take(emit));
            self.held.drain(..skip);
            if std::mem::replace(&mut self.place, next) == next {
                break;
            }
        }
        parts
    }

    pub fn flush(&mut self) -> Option<Part> {
        self.take(if self.held.trim().is_empty() {
            0
        } else {
            self.held.len()
        })
    }

    fn take(&mut self, bytes: usize) -> Option<Part> {
        let text: String = self.held.drain(..bytes).collect();
        (bytes > 0).then(|| {
            if self.place == Place::Thought {
                Part::Reasoning { text }
            } else {
                Part::Text { text }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use waypost_api::Parts;

    use super::*;

    #[test]
    fn the_result_is_the_same_wherever_the_reply_is_split() {
        let thought = |text: &str| Part::Reasoning { text: text.into() };
        for (reply, expected) in [
            (
                "\n<think>\n1 < 2 ñ</think>\n\nSo a <",
                vec![thought("1 < 2 ñ"), Part::text("So a <")],
            ),
            ("<think>\n\n</think>\n\nHi", vec![Part::text("Hi")]),
            ("<think>cut </thi", vec![thought("cut </thi")]),
            ("Use <think> tags", vec![Part::text("Use <think> tags")]),
            ("<thing>", vec![Part::text("<thing>")]),
            ("\n    code", vec![Part::text("    code")]),
            ("<", vec![Part::text("<")]),
            (" \n", vec![]),
        ] {
            let chars: Vec<_> = reply.chars().collect();
            for size in 1..=chars.len() {
                let mut splitter = ThinkSplitter::default();
                let mut parts: Vec<_> = chars
                    .chunks(size)
                    .flat_map(|piece| splitter.feed(&String::from_iter(piece)))
                    .collect();
                parts.extend(splitter.flush());
                assert_eq!(
                    Parts::from_iter(parts).0,
                    expected,
                    "{reply:?} in pieces of {size}"
                );
            }
        }
    }
}
