//! AWS's binary event stream, as the same events that SSE gives.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::drivers::wire::{Chunks, Event, Events};
use crate::drivers::{Cause, Fault};

/// An event's data is its payload, with the event's name as `type`.
pub fn events(mut chunks: Chunks) -> Events {
    let damaged = |_| Fault::new(Cause::Garbled);
    let events = async_stream::try_stream! {
        let (mut decoder, mut buffer) = (MessageFrameDecoder::new(), BytesMut::new());
        while let Some(chunk) = chunks.next().await {
            buffer.extend_from_slice(&chunk?);
            while let DecodedFrame::Complete(frame) = decoder.decode_frame(&mut buffer).map_err(damaged)? {
                let header = |name: &str| {
                    let found = frame.headers().iter().find(|header| header.name().as_str() == name)?;
                    Some(found.value().as_string().ok()?.as_str())
                };
                let mut payload: serde_json::Map<_, _> = serde_json::from_slice(frame.payload()).unwrap_or_default();
                if header(":message-type") == Some("event") {
                    payload.insert("type".to_owned(), header(":event-type").into());
                    yield Event::Data(Value::Object(payload).to_string());
                } else {
                    let kind = header(":exception-type").or(header(":error-code"));
                    let message = payload.get("message").and_then(Value::as_str).or(header(":error-message")).or(kind);
                    yield Event::Error(json!({"type": kind, "message": message}).to_string());
                }
            }
        }
    };
    events.boxed()
}
