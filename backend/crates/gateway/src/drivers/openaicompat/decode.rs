//! The chunks of a chat completion.

use serde_json::Value;
use waypost_api::Finish;

use crate::drivers::calls::Piece;
use crate::drivers::content::{Content, Decoder, Failed};
use crate::drivers::{Report, openai};

#[derive(Default)]
pub struct Chunks {
    sealed: Vec<Value>,
}

impl Decoder for Chunks {
    fn feed(
        &mut self,
        chunk: &Value,
        content: &mut Content,
        report: &mut Report,
    ) -> Result<(), Failed> {
        openai::note(chunk, report);
        let choice = &chunk["choices"][0];
        if !chunk["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(Failed);
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let either = |one: &str, other: &str| {
            if delta[one].as_str().is_some_and(|text| !text.is_empty()) {
                &delta[one]
            } else {
                &delta[other]
            }
        };
        content.reasoning(either("reasoning_content", "reasoning"));
        content.text(either("content", "refusal"));
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            content.call(Piece::of_chunk(piece));
        }
        self.sealed.extend(
            delta["reasoning_details"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned(),
        );

        let finish = match choice["finish_reason"].as_str() {
            None | Some("") => return Ok(()),
            Some("length") => Finish::Length,
            Some("tool_calls") => Finish::ToolCalls,
            Some("content_filter" | "sensitive") => Finish::Filtered,
            Some(_) => Finish::Complete,
        };
        content.release_text();
        if !self.sealed.is_empty() {
            content.sealed(std::mem::take(&mut self.sealed).into());
        }
        content.finish(finish, report);
        Ok(())
    }
}
