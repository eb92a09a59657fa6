//! The events of a Converse stream.

use serde_json::{Value, json};
use waypost_core::usage::Usage;

use crate::drivers::Report;
use crate::drivers::calls::Piece;
use crate::drivers::content::{Content, Decoder, Failed, Thought, count, stop_reason};

#[derive(Default)]
pub struct Events {
    thought: Thought,
}

impl Decoder for Events {
    fn feed(
        &mut self,
        event: &Value,
        content: &mut Content,
        report: &mut Report,
    ) -> Result<(), Failed> {
        let (index, delta) = (event["contentBlockIndex"].as_u64(), &event["delta"]);
        match event["type"].as_str().unwrap_or_default() {
            "contentBlockStart" => {
                if let Some(call) = event["start"].get("toolUse") {
                    content.call(Piece {
                        index,
                        ..Piece::whole(&call["toolUseId"], &call["name"], &Value::Null)
                    });
                }
            }
            "contentBlockDelta" => match (delta.get("toolUse"), delta.get("reasoningContent")) {
                (Some(call), _) => content.call(Piece::more(index, &call["input"])),
                (_, Some(redacted)) if redacted["redactedContent"].is_string() => {
                    content.sealed(delta.clone())
                }
                (_, Some(thought)) => {
                    self.thought
                        .grow(&thought["text"], &thought["signature"], content)
                }
                (None, None) => content.text(&delta["text"]),
            },
            "contentBlockStop" => {
                if let Some(Thought { text, signature }) = self.thought.take_signed() {
                    content
                        .sealed(json!({"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}));
                }
            }
            "messageStop" => content.finish(
                stop_reason(event["stopReason"].as_str().unwrap_or_default()),
                report,
            ),
            "metadata" => report.usage = usage(&event["usage"]),
            _ => {}
        }
        Ok(())
    }
}

/// `inputTokens` leaves out cached ones already.
fn usage(usage: &Value) -> Option<Usage> {
    Some(Usage {
        input: count(&usage["inputTokens"])?,
        output: count(&usage["outputTokens"])?,
        cache_read: count(&usage["cacheReadInputTokens"]).unwrap_or(0),
        cache_write: count(&usage["cacheWriteInputTokens"]).unwrap_or(0),
    })
}
