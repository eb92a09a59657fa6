//! Gathers what a decoder has found in a reply so far, whatever the protocol.

use serde_json::Value;
use waypost_api::{Finish, Part};

use super::think_tags::ThinkSplitter;
use super::tool_calls::{CallFragment, ToolCalls};
use crate::neutral::Metadata;

#[derive(Default)]
pub(crate) struct Content {
    /// These parts are complete, and wait to be taken.
    ready: Vec<Part>,
    think_splitter: ThinkSplitter,
    /// Tool calls are held back until the reply finishes, so that half a call is never shown.
    tool_calls: ToolCalls,
    bytes: usize,
    has_ended: bool,
}

impl Content {
    /// Returns the size of the text, reasoning and tool calls so far. Roles, keep-alives,
    /// signatures and leading space do not count.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns whether the protocol has said that nothing more will come.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn mark_ended(&mut self) {
        self.has_ended = true;
    }

    pub fn push_text(&mut self, text: &str) {
        for part in self.think_splitter.feed(text) {
            self.push_counted(part);
        }
    }

    pub fn push_reasoning(&mut self, text: &str) {
        let is_leading_space = self.bytes == 0 && text.trim().is_empty();
        if text.is_empty() || is_leading_space {
            return;
        }
        self.push_counted(Part::Reasoning {
            text: text.to_owned(),
        });
    }

    /// `data` must be in the form in which its protocol takes it back.
    pub fn push_sealed_reasoning(&mut self, data: Value) {
        self.ready.push(Part::SealedReasoning { data });
    }

    pub fn push_call_fragment(&mut self, fragment: CallFragment<'_>) {
        self.bytes += self.tool_calls.add(fragment).added_bytes;
    }

    /// Counts content that is under way, and that will be pushed whole later.
    pub fn count_pending(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Records the finish reason, and releases everything that was held back.
    pub fn finish(&mut self, finish: Finish, metadata: &mut Metadata) {
        let called_tool =
            self.tool_calls.has_named_call() || metadata.finish == Some(Finish::ToolCalls);
        self.release_all();

        // Some servers say that they simply stopped, although they called a tool.
        metadata.finish = if called_tool && finish == Finish::Complete {
            Some(Finish::ToolCalls)
        } else {
            Some(finish)
        };
    }

    /// Releases the text and the tool calls that were waiting for the end of the reply.
    pub fn release_all(&mut self) {
        self.release_text();
        let calls = self.tool_calls.take_all();
        self.ready.extend(calls.map(Part::ToolCall));
    }

    /// Releases the text that was held back in case it began a `<think>` tag.
    pub fn release_text(&mut self) {
        if let Some(part) = self.think_splitter.flush() {
            self.push_counted(part);
        }
    }

    pub fn take_ready(&mut self) -> Vec<Part> {
        std::mem::take(&mut self.ready)
    }

    fn push_counted(&mut self, part: Part) {
        self.bytes += part.size();
        self.ready.push(part);
    }
}
