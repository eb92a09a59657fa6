//! Cuts AWS's binary event stream into the same events that server-sent events give.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_types::event_stream::Message;
use bytes::BytesMut;
use serde_json::{Map, Value, json};

use crate::cause::ReplyError;
use crate::decode::Event;

#[derive(Default)]
pub struct FrameReader {
    decoder: MessageFrameDecoder,
    buffer: BytesMut,
}

impl FrameReader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Returns `None` until the next frame has been pushed whole.
    pub fn next_event(&mut self) -> Result<Option<Event>, ReplyError> {
        match self.decoder.decode_frame(&mut self.buffer) {
            Ok(DecodedFrame::Complete(frame)) => Ok(Some(to_event(&frame))),
            Ok(DecodedFrame::Incomplete) => Ok(None),
            Err(_) => Err(ReplyError::Garbled),
        }
    }
}

/// An event's data is the frame's payload, with the event's name added as `type`.
fn to_event(frame: &Message) -> Event {
    let mut payload: Map<String, Value> =
        serde_json::from_slice(frame.payload()).unwrap_or_default();
    if header(frame, ":message-type") == Some("event") {
        payload.insert("type".to_owned(), header(frame, ":event-type").into());
        return Event::Data(Value::Object(payload).to_string());
    }

    let error_type = header(frame, ":exception-type").or(header(frame, ":error-code"));
    let message = payload
        .get("message")
        .and_then(Value::as_str)
        .or(header(frame, ":error-message"))
        .or(error_type);
    Event::Error(json!({"type": error_type, "message": message}).to_string())
}

fn header<'a>(frame: &'a Message, name: &str) -> Option<&'a str> {
    let mut headers = frame.headers().iter();
    let header = headers.find(|header| header.name().as_str() == name)?;
    Some(header.value().as_string().ok()?.as_str())
}
