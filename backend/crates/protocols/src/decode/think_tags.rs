//! Separates reasoning that a model writes inline, between `<think>` tags, from its answer.

use waypost_api::Part;

const OPEN_TAG: &str = "<think>";
const CLOSE_TAG: &str = "</think>";

/// Only a tag that opens the reply counts. A tag further on is the model writing about tags.
#[derive(Default)]
pub(super) struct ThinkSplitter {
    state: State,
    /// This text may turn out to be a tag, or it is space that may turn out to be all there is.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    BeforeReasoning,
    Reasoning,
    BeforeAnswer,
    Answer,
}

/// Says what to do with the held text: emit some bytes, drop some more, and change state.
struct Transition {
    emit: usize,
    skip: usize,
    next: State,
}

impl Transition {
    fn emit(bytes: usize, next: State) -> Self {
        Self {
            emit: bytes,
            skip: 0,
            next,
        }
    }

    fn skip(bytes: usize, next: State) -> Self {
        Self {
            emit: 0,
            skip: bytes,
            next,
        }
    }
}

impl ThinkSplitter {
    /// Takes more of the reply's text, and returns the parts that are now certain.
    pub fn feed(&mut self, text: &str) -> Vec<Part> {
        self.held.push_str(text);
        let mut parts = Vec::new();
        while let Some(transition) = self.next_transition() {
            parts.extend(self.take(transition.emit));
            self.held.drain(..transition.skip);
            if transition.next == self.state {
                break;
            }
            self.state = transition.next;
        }
        parts
    }

    /// Returns the held text, unless it is only space.
    pub fn flush(&mut self) -> Option<Part> {
        if self.held.trim().is_empty() {
            return None;
        }
        self.take(self.held.len())
    }

    /// Returns `None` if more text is needed to tell.
    fn next_transition(&self) -> Option<Transition> {
        let trimmed = self.held.trim_start();
        let space = self.held.len() - trimmed.len();
        let transition = match self.state {
            State::Start if trimmed.starts_with(OPEN_TAG) => {
                Transition::skip(space + OPEN_TAG.len(), State::BeforeReasoning)
            }
            State::Start if OPEN_TAG.starts_with(trimmed) => return None,
            State::Start => {
                // The first line keeps its indentation, which may make it a code block.
                let last_break = self.held[..space].rfind('\n');
                Transition::skip(last_break.map_or(0, |index| index + 1), State::Answer)
            }
            State::BeforeReasoning | State::BeforeAnswer if trimmed.is_empty() => return None,
            State::BeforeReasoning => Transition::skip(space, State::Reasoning),
            State::BeforeAnswer => Transition::skip(space, State::Answer),
            State::Reasoning => self.transition_in_reasoning(),
            State::Answer => Transition::emit(self.held.len(), State::Answer),
        };
        Some(transition)
    }

    fn transition_in_reasoning(&self) -> Transition {
        if let Some(tag_start) = self.held.find(CLOSE_TAG) {
            return Transition {
                emit: tag_start,
                skip: CLOSE_TAG.len(),
                next: State::BeforeAnswer,
            };
        }
        // The end of the text stays held if it may be the beginning of the closing tag.
        let certain_bytes = match self.held.rfind('<') {
            Some(start) if CLOSE_TAG.starts_with(&self.held[start..]) => start,
            _ => self.held.len(),
        };
        Transition::emit(certain_bytes, State::Reasoning)
    }

    fn take(&mut self, bytes: usize) -> Option<Part> {
        if bytes == 0 {
            return None;
        }
        let rest = self.held.split_off(bytes);
        let text = std::mem::replace(&mut self.held, rest);
        if self.state == State::Reasoning {
            Some(Part::Reasoning { text })
        } else {
            Some(Part::Text { text })
        }
    }
}

#[cfg(test)]
mod tests {
    use waypost_api::Parts;

    use super::*;

    fn split_in_pieces(chars: &[char], piece_size: usize) -> Vec<Part> {
        let mut splitter = ThinkSplitter::default();
        let mut parts = Vec::new();
        for piece in chars.chunks(piece_size) {
            parts.extend(splitter.feed(&String::from_iter(piece)));
        }
        parts.extend(splitter.flush());
        Parts::from_iter(parts).0
    }

    #[test]
    fn the_result_is_the_same_wherever_the_reply_is_split() {
        let reasoning = |text: &str| Part::Reasoning { text: text.into() };
        let cases = [
            (
                "\n<think>\n1 < 2 ñ</think>\n\nSo a <",
                vec![reasoning("1 < 2 ñ"), Part::text("So a <")],
            ),
            ("<think>\n\n</think>\n\nHi", vec![Part::text("Hi")]),
            ("<think>cut </thi", vec![reasoning("cut </thi")]),
            ("Use <think> tags", vec![Part::text("Use <think> tags")]),
            ("<thing>", vec![Part::text("<thing>")]),
            ("\n    code", vec![Part::text("    code")]),
            ("<", vec![Part::text("<")]),
            (" \n", vec![]),
        ];
        for (reply, expected) in cases {
            let chars: Vec<_> = reply.chars().collect();
            for size in 1..=chars.len() {
                let parts = split_in_pieces(&chars, size);
                assert_eq!(parts, expected, "{reply:?} in pieces of {size}");
            }
        }
    }
}
