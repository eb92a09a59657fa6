//! The HTTP that every driver shares: send, and read a body or its events within a size limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Cause, Fault, Keys, Target};

/// Of one event, or of a reply that is not streamed.
pub const MAX_PIECE_BYTES: usize = 16 << 20;

pub type Chunks = BoxStream<'static, Result<bytes::Bytes, Fault>>;
pub type Events = BoxStream<'static, Result<Event, Fault>>;

/// A reply with a successful status.
pub struct Accepted {
    response: Response,
    keys: Keys,
}

pub enum Event {
    Data(String),
    Error(String),
    /// The server ignored the request to stream.
    Whole(String),
}

pub async fn send(request: RequestBuilder, target: &Target<'_>) -> Result<Accepted, Fault> {
    accept(
        request
            .send()
            .await
            .map_err(|error| Fault::transport(&error, &target.keys))?,
        target,
    )
    .await
}

pub async fn accept(response: Response, target: &Target<'_>) -> Result<Accepted, Fault> {
    let (status, wait) = (
        response.status(),
        retry_after(response.headers(), Utc::now()),
    );
    let reply = Accepted {
        response,
        keys: target.keys.clone(),
    };
    if status.is_success() {
        return Ok(reply);
    }
    Err(Fault::refusal(
        status.as_u16(),
        &reply.text().await.unwrap_or_default(),
        wait,
        target,
    ))
}

/// In milliseconds, in seconds, or as a date.
fn retry_after(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| match DateTime::parse_from_rfc2822(text) {
        Ok(date) => Some((date.to_utc() - now).as_seconds_f64().max(0.0)),
        Err(_) => text.parse().ok(),
    };
    let exact = header("retry-after-ms")
        .and_then(|ms| ms.parse::<f64>().ok())
        .map(|ms| ms / 1000.0);
    Duration::try_from_secs_f64(exact.or_else(|| seconds(header("retry-after")?))?).ok()
}

pub fn sse(chunks: Chunks) -> Events {
    let events = SseStream::from_bytes_stream(chunks).filter_map(|event| {
        std::future::ready(match event {
            Ok(event) if event.event.as_deref() == Some("error") => {
                Some(Ok(Event::Error(event.data.unwrap_or_default())))
            }
            Ok(event) => event
                .data
                .filter(|data| !data.trim().is_empty())
                .map(|data| Ok(Event::Data(data))),
            Err(sse_stream::Error::Body(cause)) => Some(Err(cause
                .downcast()
                .map_or_else(|_| Fault::new(Cause::Closed), |fault| *fault))),
            Err(_) => Some(Err(Fault::new(Cause::Garbled))),
        })
    });
    events.boxed()
}

impl Accepted {
    pub async fn json(self) -> Result<Value, Fault> {
        serde_json::from_str(&self.text().await?).map_err(|_| Fault::new(Cause::Garbled))
    }

    /// Whether its media type holds this word.
    pub fn says_it_is(&self, word: &str) -> bool {
        self.response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .is_some_and(|said| said.contains(word))
    }

    /// `framing` cuts the body into events.
    pub async fn events(self, framing: fn(Chunks) -> Events) -> Result<Events, Fault> {
        if self.says_it_is("html") {
            return Err(Fault::own(Cause::Garbled, "The reply was a web page."));
        }
        if self.says_it_is("json") {
            return Ok(stream::iter([Ok(Event::Whole(self.text().await?))]).boxed());
        }
        let unread = Arc::new(AtomicUsize::new(0));
        let events = framing(self.chunks(unread.clone(), MAX_PIECE_BYTES));
        Ok(events
            .inspect(move |_| unread.store(0, Ordering::Relaxed))
            .boxed())
    }

    pub async fn bytes(self, limit: usize) -> Result<Vec<u8>, Fault> {
        let (mut chunks, mut body) = (self.chunks(Arc::default(), limit), Vec::new());
        while let Some(chunk) = chunks.try_next().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn text(self) -> Result<String, Fault> {
        Ok(String::from_utf8_lossy(&self.bytes(MAX_PIECE_BYTES).await?).into_owned())
    }

    /// Fails once `unread`, which the reader may reset, passes the limit.
    fn chunks(self, unread: Arc<AtomicUsize>, limit: usize) -> Chunks {
        let chunks = self.response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| Fault::transport(&error, &self.keys))?;
            if unread.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > limit {
                let message = format!(
                    "The provider sent more than {} MiB in one piece.",
                    limit >> 20
                );
                return Err(Fault::own(Cause::Garbled, message));
            }
            Ok(chunk)
        });
        chunks.boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        for (name, value, ms) in [
            ("retry-after", "1.5", Some(1500)),
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "Thu, 01 Jan 1970 00:00:07 GMT", Some(7000)),
            ("retry-after", "-1", None),
            ("retry-after", "inf", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(
                retry_after(&headers, DateTime::UNIX_EPOCH).map(|wait| wait.as_millis()),
                ms,
                "{value}"
            );
        }
    }
}
