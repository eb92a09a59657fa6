//! The pieces that messages and answers are made of, in the form that is stored, streamed and shown.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Citation, Reference};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    /// A request to a provider began. The parts up to the next `step` came from this model.
    Step {
        number: i32,
        provider: String,
        model: String,
    },
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    /// Signed or encrypted reasoning, which only the model that made it can read.
    SealedReasoning {
        data: Value,
    },
    Image {
        media_type: String,
        base64: String,
    },
    /// An image that the provider fetches. Waypost never does.
    LinkedImage {
        url: String,
    },
    ToolCall(ToolCall),
    /// Results come in the order of their calls.
    ToolResult(ToolResult),
    /// Waypost's own word to the reader. No model sees it.
    Notice {
        text: String,
    },
    Citation(Citation),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ToolResult {
    pub id: String,
    /// Raw. It is fenced on its way into a prompt.
    pub text: String,
    pub failed: bool,
    /// Whether it is a skill, which an admin wrote and which is not fenced.
    pub instructions: bool,
    /// Whether it left no room under the cap for another call.
    pub is_last: bool,
    pub read: Vec<Reference>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be valid JSON.
    pub arguments: String,
    /// What the provider attached to the call and expects back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Value>,
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn is_image(&self) -> bool {
        matches!(self, Self::Image { .. } | Self::LinkedImage { .. })
    }

    /// How far this part moves a position in a [`Parts`] list.
    pub fn size(&self) -> usize {
        match self {
            Self::Text { text } | Self::Reasoning { text } => text.len(),
            _ => 1,
        }
    }
}

/// Parts in order. The list only grows, so a position in it stays valid and serves as an event id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Parts(pub Vec<Part>);

impl Parts {
    /// Appends a part, joining it to the last one when both are text or both are reasoning.
    pub fn push(&mut self, part: Part) {
        match (self.0.last_mut(), part) {
            (Some(Part::Text { text }), Part::Text { text: more })
            | (Some(Part::Reasoning { text }), Part::Reasoning { text: more }) => {
                text.push_str(&more)
            }
            (_, part) => self.0.push(part),
        }
    }

    /// What follows `position`, each piece with the position that follows it.
    pub fn after(&self, position: usize) -> Vec<(usize, Part)> {
        let mut end = 0;
        let mut pieces = Vec::new();
        for part in &self.0 {
            let seen = position.saturating_sub(end);
            end += part.size();
            if end > position {
                let rest = |text: &str| text[text.ceil_char_boundary(seen)..].to_owned();
                let piece = match part {
                    Part::Text { text } => Part::Text { text: rest(text) },
                    Part::Reasoning { text } => Part::Reasoning { text: rest(text) },
                    whole => whole.clone(),
                };
                pieces.push((end, piece));
            }
        }
        pieces
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(Part::size).sum()
    }

    /// The text, without reasoning or anything else.
    pub fn text(&self) -> String {
        self.0
            .iter()
            .filter_map(|part| {
                if let Part::Text { text } = part {
                    Some(text.as_str())
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.0.iter().filter_map(|part| {
            if let Part::ToolCall(call) = part {
                Some(call)
            } else {
                None
            }
        })
    }

    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.0.iter().filter_map(|part| {
            if let Part::ToolResult(result) = part {
                Some(result)
            } else {
                None
            }
        })
    }

    pub fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.0.iter().filter_map(|part| {
            if let Part::Citation(citation) = part {
                Some(citation)
            } else {
                None
            }
        })
    }

    /// What the tools showed the model, each once.
    pub fn read(&self) -> Vec<Reference> {
        let mut all: Vec<Reference> = Vec::new();
        for read in self.tool_results().flat_map(|result| &result.read) {
            match all
                .iter_mut()
                .find(|seen| (seen.kind, &seen.id) == (read.kind, &read.id))
            {
                Some(seen) => seen.is_snippet &= read.is_snippet,
                None => all.push(read.clone()),
            }
        }
        all
    }
}

impl FromIterator<Part> for Parts {
    fn from_iter<I: IntoIterator<Item = Part>>(pieces: I) -> Self {
        let mut parts = Self::default();
        pieces.into_iter().for_each(|piece| parts.push(piece));
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resuming_from_any_earlier_state_gives_every_piece_once() {
        let step = Part::Step {
            number: 1,
            provider: "a".into(),
            model: "m".into(),
        };
        let thought = |text: &str| Part::Reasoning { text: text.into() };
        let pieces = [
            step,
            thought("h"),
            thought("m"),
            Part::text("ñ"),
            Part::text("🦉"),
            Part::text("!"),
        ];
        let whole: Parts = pieces.iter().cloned().collect();
        assert_eq!((whole.0.len(), whole.text().as_str()), (3, "ñ🦉!"));

        for seen in 0..=pieces.len() {
            let mut resumed: Parts = pieces[..seen].iter().cloned().collect();
            for (position, piece) in whole.after(resumed.size()) {
                resumed.push(piece);
                assert_eq!(resumed.size(), position);
            }
            assert_eq!(resumed, whole);
        }
    }

    #[test]
    fn a_made_up_position_splits_no_character() {
        let parts = Parts(vec![Part::text("🦉a")]);
        assert_eq!(parts.after(1), [(5, Part::text("a"))]);
        assert_eq!(parts.after(99), []);
    }
}
