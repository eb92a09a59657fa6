//! What a decoder has found in a reply so far, whatever the protocol.

use serde_json::Value;
use waypost_api::{Finish, Part};

use super::Report;
use super::calls::{Calls, Piece};
use super::think::ThinkSplitter;

/// Turns the chunks of one protocol's reply into content, and notes what they say about usage. No IO.
pub trait Decoder: Send {
    fn feed(
        &mut self,
        chunk: &Value,
        content: &mut Content,
        report: &mut Report,
    ) -> Result<(), Failed>;
}

/// The chunk is the provider's report of an error.
pub struct Failed;

#[derive(Default)]
pub struct Content {
    ready: Vec<Part>,
    think: ThinkSplitter,
    calls: Calls,
    /// Of text, reasoning and tool calls. Roles, keep-alives, signatures and leading space do not count.
    pub bytes: usize,
    /// The protocol has said that nothing more will come.
    pub ended: bool,
}

impl Content {
    pub fn text(&mut self, text: &Value) {
        let parts = self.think.feed(text.as_str().unwrap_or_default());
        self.extend(parts);
    }

    pub fn reasoning(&mut self, text: &Value) {
        let text = text
            .as_str()
            .filter(|text| !text.is_empty() && (self.bytes > 0 || !text.trim().is_empty()));
        self.extend(text.map(|text| Part::Reasoning {
            text: text.to_owned(),
        }));
    }

    /// `data` is in the form in which its protocol takes it back.
    pub fn sealed(&mut self, data: Value) {
        self.ready.push(Part::SealedReasoning { data });
    }

    pub fn call(&mut self, piece: Piece<'_>) {
        self.bytes += self.calls.feed(piece);
    }

    /// Some servers say that they simply stopped although they called a tool.
    pub fn finish(&mut self, finish: Finish, report: &mut Report) {
        let called = self.close() || report.finish == Some(Finish::ToolCalls);
        report.finish = Some(if called && finish == Finish::Complete {
            Finish::ToolCalls
        } else {
            finish
        });
    }

    /// Releases all that was waiting for the end of the reply, and gives whether a call was.
    pub fn close(&mut self) -> bool {
        self.release_text();
        let before = self.ready.len();
        self.ready.extend(self.calls.finish().map(Part::ToolCall));
        self.ready.len() > before
    }

    /// Releases the text that was held back in case it began a tag.
    pub fn release_text(&mut self) {
        let held = self.think.flush();
        self.extend(held);
    }

    /// For when nothing more will come, since it counts what was held back.
    pub fn has_begun(&mut self) -> bool {
        self.release_text();
        self.bytes > 0
    }

    pub fn take(&mut self) -> Vec<Part> {
        std::mem::take(&mut self.ready)
    }

    fn extend(&mut self, parts: impl IntoIterator<Item = Part>) {
        for part in parts {
            self.bytes += part.size();
            self.ready.push(part);
        }
    }
}

/// A token count.
pub fn count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok()
}

/// The words that Anthropic and Bedrock share.
pub fn stop_reason(word: &str) -> Finish {
    match word {
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "tool_use" => Finish::ToolCalls,
        "refusal" | "guardrail_intervened" | "content_filtered" => Finish::Filtered,
        _ => Finish::Complete,
    }
}

/// A block of reasoning, gathered exactly as it came, since its signature covers every byte.
#[derive(Default)]
pub struct Thought {
    pub text: String,
    pub signature: String,
}

impl Thought {
    pub fn grow(&mut self, text: &Value, signature: &Value, content: &mut Content) {
        content.reasoning(text);
        self.text += text.as_str().unwrap_or_default();
        self.signature += signature.as_str().unwrap_or_default();
    }

    pub fn take_signed(&mut self) -> Option<Self> {
        Some(std::mem::take(self)).filter(|thought| !thought.signature.is_empty())
    }
}
