//! OpenAI's chat completions protocol, which most other servers speak too: a small pump around a pure decoder.

mod calls;
mod decode;
mod request;
mod think;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use waypost_api::{Model, Part};

use self::decode::Decoder;
use super::wire::{self, Event};
use super::{Cause, Fault, Report, Target};
use crate::prompt::Prompt;
use crate::secrets::Secret;

pub struct Reply {
    events: BoxStream<'static, Result<Event, Fault>>,
    decoder: Decoder,
    key: Option<Secret>,
    ended: bool,
}

pub async fn chat(http: &Client, target: &Target<'_>, model: &Model, prompt: &Prompt) -> Result<Reply, Fault> {
    let request = endpoint(http, target, Method::POST, "chat/completions").json(&request::body(target, model, prompt));
    let events = wire::send(request, target.key.as_ref()).await?.events().await?;
    Ok(Reply { events, decoder: Decoder::default(), key: target.key.clone(), ended: false })
}

/// Embeds one word, to show that the model can.
pub async fn try_embedding(
    http: &Client,
    target: &Target<'_>,
    model: &Model,
    report: &mut Report,
) -> Result<(), Fault> {
    let request = endpoint(http, target, Method::POST, "embeddings").json(&json!({"model": model.id, "input": "OK"}));
    let reply = wire::send(request, target.key.as_ref()).await?.json().await?;
    decode::note(&reply, report);
    reply.pointer("/data/0/embedding").map(drop).ok_or_else(|| Fault::new(Cause::Garbled))
}

pub async fn list_models(http: &Client, target: &Target<'_>) -> Result<Vec<String>, Fault> {
    let reply = wire::send(endpoint(http, target, Method::GET, "models"), target.key.as_ref()).await?.json().await?;
    // Ollama's list is null before any model has been pulled.
    let models = reply.get("data").or(Some(&reply).filter(|bare| bare.is_array())).ok_or(Fault::new(Cause::Garbled))?;
    let models = models.as_array().into_iter().flatten();
    let mut ids: Vec<_> = models.filter_map(|model| model["id"].as_str().map(str::to_owned)).collect();
    ids.sort();
    ids.dedup();
    Ok(ids)
}

fn endpoint(http: &Client, target: &Target<'_>, method: Method, path: &str) -> RequestBuilder {
    let request = http.request(method, format!("{}/{path}", target.provider.base_url));
    match &target.key {
        Some(key) => request.bearer_auth(key.expose()),
        None => request,
    }
}

impl Reply {
    /// Waits for more content or for the finish reason; `None` is the end. The list is empty while a tool
    /// call is still coming in.
    pub async fn next(&mut self, report: &mut Report) -> Result<Option<Vec<Part>>, Fault> {
        while !self.ended {
            let data = match self.events.next().await.transpose()? {
                Some(Event::Error(body)) => return Err(self.reported(&body)),
                Some(Event::Data(data)) if data.trim() == "[DONE]" => None,
                Some(Event::Data(data)) => Some(data),
                Some(Event::Whole(body)) => {
                    self.ended = true;
                    Some(body)
                }
                None if report.finish.is_none() && self.content_bytes() > 0 => return Err(Fault::new(Cause::Closed)),
                None => None,
            };
            let before = (self.content_bytes(), report.finish);
            let mut parts = Vec::new();
            match data {
                Some(data) => {
                    let chunk: Value = serde_json::from_str(&data).map_err(|_| Fault::new(Cause::Garbled))?;
                    parts = self.decoder.feed(&chunk, report).map_err(|decode::Failed| self.reported(&data))?;
                }
                None => self.ended = true,
            }
            if self.ended {
                parts.extend(self.decoder.finish());
            }
            if self.content_bytes() > 0 && (!parts.is_empty() || before != (self.content_bytes(), report.finish)) {
                return Ok(Some(parts));
            }
        }
        Ok(None)
    }

    /// The text that was held back in case it began a tag.
    pub fn flush(&mut self) -> Vec<Part> {
        self.decoder.flush_text()
    }

    pub fn content_bytes(&self) -> usize {
        self.decoder.content_bytes
    }

    fn reported(&self, body: &str) -> Fault {
        Fault::reported(None, body, self.key.as_ref())
    }
}
