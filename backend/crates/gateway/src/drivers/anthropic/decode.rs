//! The events of a streamed message.

use serde_json::{Value, json};
use waypost_api::Finish;
use waypost_core::usage::Usage;

use crate::drivers::Report;
use crate::drivers::calls::Piece;
use crate::drivers::content::{Content, Decoder, Failed, Thought, count, stop_reason};

#[derive(Default)]
pub struct Events {
    thought: Thought,
    usage: Usage,
    finish: Option<Finish>,
}

impl Decoder for Events {
    fn feed(
        &mut self,
        event: &Value,
        content: &mut Content,
        report: &mut Report,
    ) -> Result<(), Failed> {
        let (index, block, delta) = (
            event["index"].as_u64(),
            &event["content_block"],
            &event["delta"],
        );
        match event["type"].as_str().unwrap_or_default() {
            // Its output count is only a start, so usage is not reported until `message_delta`.
            "message_start" => {
                report.note_model(&event["message"]["model"]);
                report.note_surcharges(&event["message"]["usage"]);
                self.count(&event["message"]["usage"]);
            }
            "content_block_start" => match block["type"].as_str() {
                Some("tool_use") => content.call(Piece {
                    index,
                    ..Piece::whole(&block["id"], &block["name"], &Value::Null)
                }),
                Some("redacted_thinking") => content.sealed(block.clone()),
                _ => self.grow(block, content),
            },
            "content_block_delta" if delta["type"] == "input_json_delta" => {
                content.call(Piece::more(index, &delta["partial_json"]))
            }
            "content_block_delta" => self.grow(delta, content),
            "content_block_stop" => {
                if let Some(Thought { text, signature }) = self.thought.take_signed() {
                    content.sealed(
                        json!({"type": "thinking", "thinking": text, "signature": signature}),
                    );
                }
            }
            "message_delta" => {
                report.note_surcharges(&event["usage"]);
                self.count(&event["usage"]);
                let Usage {
                    input,
                    cache_read,
                    cache_write,
                    ..
                } = self.usage;
                report.usage =
                    Some(self.usage).filter(|_| (input, cache_read, cache_write) != (0, 0, 0));
                self.finish = delta["stop_reason"]
                    .as_str()
                    .map(stop_reason)
                    .or(self.finish);
            }
            // A stream without this is incomplete, whatever came before.
            "message_stop" => {
                content.finish(self.finish.unwrap_or(Finish::Complete), report);
                content.ended = true;
            }
            "error" => return Err(Failed),
            _ => {}
        }
        Ok(())
    }
}

impl Events {
    fn grow(&mut self, piece: &Value, content: &mut Content) {
        self.thought
            .grow(&piece["thinking"], &piece["signature"], content);
        content.text(&piece["text"]);
    }

    /// Counts are running totals, and `input_tokens` leaves out cached ones already.
    fn count(&mut self, usage: &Value) {
        let Usage {
            input,
            output,
            cache_read,
            cache_write,
        } = &mut self.usage;
        for (total, name) in [
            (input, "input_tokens"),
            (output, "output_tokens"),
            (cache_read, "cache_read_input_tokens"),
            (cache_write, "cache_creation_input_tokens"),
        ] {
            *total = count(&usage[name])
                .filter(|count| *count > 0)
                .unwrap_or(*total);
        }
    }
}
