//! Decodes a chat completion, whether it comes in chunks or whole.

use serde_json::Value;
use waypost_api::Finish;

use crate::decode::{CallFragment, Content, Decoder, ErrorEvent};
use crate::json::{items, non_empty_str, str_or_empty};
use crate::neutral::Metadata;
use crate::openai_usage;

#[derive(Default)]
pub(crate) struct ChunkDecoder {
    /// These become one part of sealed reasoning when the reply finishes.
    reasoning_details: Vec<Value>,
}

impl Decoder for ChunkDecoder {
    fn decode(
        &mut self,
        chunk: &Value,
        content: &mut Content,
        metadata: &mut Metadata,
    ) -> Result<(), ErrorEvent> {
        openai_usage::record(chunk, metadata);
        let choice = &chunk["choices"][0];
        if !chunk["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(ErrorEvent);
        }

        let delta = delta_of(choice);
        content.push_reasoning(first_text(delta, "reasoning_content", "reasoning"));
        content.push_text(first_text(delta, "content", "refusal"));
        for item in items(&delta["tool_calls"]) {
            content.push_call_fragment(CallFragment::from_chat_delta(item));
        }
        self.reasoning_details
            .extend_from_slice(items(&delta["reasoning_details"]));

        if let Some(finish) = read_finish(choice) {
            content.release_text();
            if !self.reasoning_details.is_empty() {
                let details = std::mem::take(&mut self.reasoning_details);
                content.push_sealed_reasoning(details.into());
            }
            content.finish(finish, metadata);
        }
        Ok(())
    }
}

/// Returns what a choice says, which is its `delta` in a chunk and its `message` in a whole reply.
pub(super) fn delta_of(choice: &Value) -> &Value {
    choice.get("delta").unwrap_or(&choice["message"])
}

pub(super) fn read_finish(choice: &Value) -> Option<Finish> {
    let finish = match non_empty_str(&choice["finish_reason"])? {
        "length" => Finish::Length,
        "tool_calls" => Finish::ToolCalls,
        "content_filter" | "sensitive" => Finish::Filtered,
        _ => Finish::Complete,
    };
    Some(finish)
}

fn first_text<'a>(delta: &'a Value, name: &str, fallback_name: &str) -> &'a str {
    non_empty_str(&delta[name]).unwrap_or_else(|| str_or_empty(&delta[fallback_name]))
}
