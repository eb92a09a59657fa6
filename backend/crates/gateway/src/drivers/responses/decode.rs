//! The events of a streamed response.

use serde_json::Value;
use waypost_api::Finish;

use crate::drivers::calls::Piece;
use crate::drivers::content::{Content, Decoder, Failed};
use crate::drivers::{Report, openai};

pub struct Events;

impl Decoder for Events {
    fn feed(
        &mut self,
        event: &Value,
        content: &mut Content,
        report: &mut Report,
    ) -> Result<(), Failed> {
        let (item, response) = (&event["item"], &event["response"]);
        openai::note(response, report);
        match event["type"]
            .as_str()
            .unwrap_or_default()
            .trim_start_matches("response.")
        {
            "output_text.delta" | "refusal.delta" => content.text(&event["delta"]),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                content.reasoning(&event["delta"])
            }
            "reasoning_summary_part.added" if content.bytes > 0 => {
                content.reasoning(&"\n\n".into())
            }
            // The finished item has the whole call. Its pieces only show that content is coming.
            "function_call_arguments.delta" => {
                content.bytes += event["delta"].as_str().map_or(0, str::len)
            }
            "output_item.done" if item["type"] == "function_call" => {
                content.call(Piece::whole(
                    &item["call_id"],
                    &item["name"],
                    &item["arguments"],
                ));
            }
            "output_item.done" if item["encrypted_content"].is_string() => {
                content.sealed(item.clone())
            }
            "completed" | "incomplete" => {
                let finish = match response["incomplete_details"]["reason"].as_str() {
                    None => Finish::Complete,
                    Some("content_filter") => Finish::Filtered,
                    Some(_) => Finish::Length,
                };
                content.finish(finish, report);
                content.ended = true;
            }
            "failed" | "error" => return Err(Failed),
            _ if !event["error"].is_null() => return Err(Failed),
            _ => {}
        }
        Ok(())
    }
}
