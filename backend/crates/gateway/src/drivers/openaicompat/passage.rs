//! A reply on its way to a caller of the same protocol. It is read only as far as the ledger and failover need, and its
//! events go on as they came.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use waypost_api::Part;
use waypost_protocols::reply::push_event;
use waypost_runs::{Delivery, Step};

use super::Chunks;
use crate::drivers::calls::{self, Calls, Piece};
use crate::drivers::content::{Content, Decoder, Failed};
use crate::drivers::wire::{Event, Events, MAX_PIECE_BYTES};
use crate::drivers::{Cause, Fault, Keys, Report, within};

/// Events that have already come go out together, up to this many bytes.
const BUNDLE_BYTES: usize = 32 << 10;
/// What a model can say that Waypost has no part for.
const OTHER_CONTENT: [&str; 3] = ["function_call", "audio", "images"];

pub struct Passage {
    events: Events,
    decoder: Chunks,
    content: Content,
    calls: Calls,
    keys: Keys,
    wants_usage: bool,
    keeps_parts: bool,
    parts: Vec<Part>,
    ready: Vec<u8>,
    /// From the finish reason on. A caller who has that takes the reply for finished, so it waits for the commit.
    held: Vec<u8>,
}

/// Enough of a chunk to tell that it is only more text, as nearly all are.
#[derive(Deserialize)]
struct Glance<'a> {
    #[serde(borrow)]
    choices: (Choice<'a>,),
    usage: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Delta<'a>,
    finish_reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    tool_calls: Option<IgnoredAny>,
}

impl Passage {
    pub fn new(wants_usage: bool, keeps_parts: bool, keys: Keys) -> Self {
        let (decoder, content, calls, parts, ready, held) = Default::default();
        Self {
            events: stream::empty().boxed(),
            decoder,
            content,
            calls,
            keys,
            wants_usage,
            keeps_parts,
            parts,
            ready,
            held,
        }
    }

    /// Gives what a reply that is not streamed says.
    pub fn whole(mut self, body: &[u8], report: &mut Report) -> Result<Vec<Part>, Fault> {
        let reply = serde_json::from_slice(body).map_err(|_| Fault::new(Cause::Garbled))?;
        self.decode(&reply, report)?;
        self.content.close();
        self.take_parts();
        Ok(self.parts)
    }

    /// Reads up to the first content, or to the end if there is none.
    pub async fn open(&mut self, events: Events, report: &mut Report) -> Result<(), Fault> {
        self.events = events;
        while report.output_bytes == 0 && !self.content.ended {
            let event = self.events.next().await.transpose()?;
            self.feed(event, report)?;
        }
        Ok(())
    }

    pub async fn relay(
        mut self,
        step: &Step<'_>,
        report: &mut Report,
        idle: Duration,
    ) -> Result<(), Fault> {
        let relayed = async {
            while !self.content.ended {
                let patience = report.patience(idle)?;
                let has_room = self.ready.len() < BUNDLE_BYTES;
                let event = match has_room
                    .then(|| self.events.next().now_or_never())
                    .flatten()
                {
                    Some(event) => event.transpose()?,
                    None => {
                        self.hand_over(step).await;
                        within(patience, self.events.next().map(Option::transpose)).await?
                    }
                };
                self.feed(event, report)?;
            }
            Ok(())
        };
        let relayed = relayed.await;
        self.content.release_text();
        self.take_parts();
        self.hand_over(step).await;
        step.pass_on(Delivery::Last(self.held)).await;
        relayed
    }

    async fn hand_over(&mut self, step: &Step<'_>) {
        step.keep(std::mem::take(&mut self.parts));
        if !self.ready.is_empty() {
            step.pass_on(Delivery::Events(std::mem::take(&mut self.ready)))
                .await;
        }
    }

    fn feed(&mut self, event: Option<Event>, report: &mut Report) -> Result<(), Fault> {
        match event {
            Some(Event::Error(body)) => return Err(Fault::reported(&body, &self.keys)),
            Some(Event::Data(data) | Event::Whole(data)) if data.trim() != "[DONE]" => {
                return self.chunk(&data, report);
            }
            None if report.finish.is_none()
                && (report.output_bytes > 0 || self.content.has_begun()) =>
            {
                return Err(Fault::new(Cause::Closed));
            }
            _ => {}
        }
        self.content.close();
        self.content.ended = true;
        Ok(())
    }

    fn chunk(&mut self, data: &str, report: &mut Report) -> Result<(), Fault> {
        if report.output_bytes > 0
            && report.finish.is_none()
            && !self.keeps_parts
            && let Ok(Glance {
                choices: (choice,),
                usage: None,
                error: None,
            }) = serde_json::from_str(data)
            && let Choice {
                delta:
                    Delta {
                        content,
                        tool_calls: None,
                    },
                finish_reason: None,
            } = choice
        {
            report.output_bytes += content.get().len().saturating_sub(2);
            push_event(&mut self.ready, data);
            return Ok(());
        }

        let mut chunk: Value =
            serde_json::from_str(data).map_err(|_| Fault::new(Cause::Garbled))?;
        let said_before = report.output_bytes;
        self.decode(&chunk, report)?;
        let choice = &chunk["choices"][0];
        if choice.is_null() && !self.wants_usage {
            return Ok(());
        }
        // With `n` above 1, one choice ends while the others go on.
        if report.output_bytes > said_before
            && choice["finish_reason"].as_str().is_none_or(str::is_empty)
        {
            report.finish = None;
            self.ready.append(&mut self.held);
        }
        let mended = self.mend_calls(&mut chunk).then(|| chunk.to_string());
        push_event(
            if report.finish.is_some() {
                &mut self.held
            } else {
                &mut self.ready
            },
            mended.as_deref().unwrap_or(data),
        );
        if self.ready.len() + self.held.len() > 2 * MAX_PIECE_BYTES {
            return Err(Fault::own(
                Cause::Garbled,
                "The provider sent more than 32 MiB that was no content.",
            ));
        }
        Ok(())
    }

    fn decode(&mut self, chunk: &Value, report: &mut Report) -> Result<(), Fault> {
        let before = self.content.bytes;
        let decoded = self.decoder.feed(chunk, &mut self.content, report);
        decoded.map_err(|Failed| Fault::reported(&chunk.to_string(), &self.keys))?;
        let said = chunk["choices"][0]
            .get("delta")
            .unwrap_or(&chunk["choices"][0]["message"]);
        let has_other = OTHER_CONTENT
            .iter()
            .any(|name| said[name].is_object() || !said[name][0].is_null());
        report.output_bytes += self.content.bytes - before + usize::from(has_other);
        self.take_parts();
        Ok(())
    }

    fn take_parts(&mut self) {
        let parts = self.content.take();
        if self.keeps_parts {
            self.parts.extend(parts);
        }
    }

    /// OpenAI's clients join the pieces of a call by their index, and need an id on the first and on no other. Gives
    /// whether any piece had to change for that.
    fn mend_calls(&mut self, chunk: &mut Value) -> bool {
        let is_first_choice = chunk["choices"][0]["index"].as_u64().unwrap_or(0) == 0;
        let pieces = chunk
            .pointer_mut("/choices/0/delta/tool_calls")
            .and_then(Value::as_array_mut);
        let mut has_changed = false;
        for piece in pieces
            .filter(|_| is_first_choice)
            .into_iter()
            .flatten()
            .filter(|piece| piece.is_object())
        {
            let (known, sent) = (self.calls.count(), piece.clone());
            let (at, _) = self.calls.place(Piece::of_chunk(piece));
            piece["index"] = at.into();
            if at == known {
                piece["id"] = sent["id"]
                    .as_str()
                    .filter(|id| !id.is_empty())
                    .map_or_else(calls::new_id, str::to_owned)
                    .into();
                piece["type"] = sent["type"].as_str().unwrap_or("function").into();
            } else if let Some(fields) = piece.as_object_mut() {
                fields.retain(|name, value| name != "id" || value.is_null());
            }
            has_changed |= *piece != sent;
        }
        has_changed
    }
}
