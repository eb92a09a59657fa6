//! The HTTP that every driver shares: send, and read a body or its events within a size limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Cause, Fault};
use crate::secrets::Secret;

const MAX_BODY_BYTES: usize = 16 << 20;

/// A reply with a successful status.
pub struct Accepted {
    response: Response,
    key: Option<Secret>,
}

pub enum Event {
    Data(String),
    Error(String),
    /// The server ignored the request to stream.
    Whole(String),
}

/// `key` is what to scrub from any error.
pub async fn send(request: RequestBuilder, key: Option<&Secret>) -> Result<Accepted, Fault> {
    let response = request.send().await.map_err(|error| Fault::transport(&error, key))?;
    let status = response.status();
    let reply = Accepted { response, key: key.cloned() };
    if status.is_success() {
        return Ok(reply);
    }
    Err(Fault::reported(Some(status.as_u16()), &reply.text().await.unwrap_or_default(), key))
}

impl Accepted {
    pub async fn json(self) -> Result<Value, Fault> {
        serde_json::from_str(&self.text().await?).map_err(|_| Fault::new(Cause::Garbled))
    }

    pub async fn events(self) -> Result<BoxStream<'static, Result<Event, Fault>>, Fault> {
        let content_type = self.response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        match content_type.unwrap_or_default() {
            html if html.contains("html") => return Err(Fault::own(Cause::Garbled, "The reply was a web page.")),
            json if json.contains("json") => return Ok(stream::iter([Ok(Event::Whole(self.text().await?))]).boxed()),
            _ => {}
        }
        let unread = Arc::new(AtomicUsize::new(0));
        let events = SseStream::from_bytes_stream(self.bytes(unread.clone())).filter_map(move |event| {
            unread.store(0, Ordering::Relaxed);
            std::future::ready(match event {
                Ok(event) if event.event.as_deref() == Some("error") => {
                    Some(Ok(Event::Error(event.data.unwrap_or_default())))
                }
                Ok(event) => event.data.filter(|data| !data.trim().is_empty()).map(|data| Ok(Event::Data(data))),
                Err(sse_stream::Error::Body(cause)) => {
                    Some(Err(cause.downcast().map_or_else(|_| Fault::new(Cause::Closed), |fault| *fault)))
                }
                Err(_) => Some(Err(Fault::new(Cause::Garbled))),
            })
        });
        Ok(events.boxed())
    }

    async fn text(self) -> Result<String, Fault> {
        let body: Vec<u8> = self.bytes(Arc::default()).map_ok(Vec::from).try_concat().await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// Fails once `unread`, which the reader may reset, passes the limit.
    fn bytes(self, unread: Arc<AtomicUsize>) -> BoxStream<'static, Result<bytes::Bytes, Fault>> {
        let bytes = self.response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| Fault::transport(&error, self.key.as_ref()))?;
            match unread.fetch_add(chunk.len(), Ordering::Relaxed) {
                0..=MAX_BODY_BYTES => Ok(chunk),
                _ => Err(Fault::own(Cause::Garbled, "The provider sent more than 16 MiB in one piece.")),
            }
        });
        bytes.boxed()
    }
}
