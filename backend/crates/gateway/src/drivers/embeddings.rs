//! Embeddings, which both of OpenAI's drivers serve alike. A program's reply passes through.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Client;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use waypost_api::Model;
use waypost_protocols::EmbeddingRequest;

use super::{Cause, Fault, Report, Target, openai, wire};

/// Room for OpenAI's largest batch of its longest vectors, written as numbers.
const MAX_REPLY_BYTES: usize = 160 << 20;

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    data: Vec<Item<'a>>,
    #[serde(default)]
    model: Value,
    usage: Option<serde_json::Map<String, Value>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    index: Option<usize>,
    #[serde(borrow)]
    embedding: &'a RawValue,
}

pub async fn embed(
    http: &Client,
    target: &Target<'_>,
    model: &Model,
    request: &EmbeddingRequest,
    report: &mut Report,
) -> Result<Vec<u8>, Fault> {
    let body = exchange(
        http,
        target,
        request
            .fields
            .to_json(&[("model", model.id.as_str().into())]),
    )
    .await?;
    let reply = read(&body, report)?;
    match reply.data.first() {
        None => Err(Fault::new(Cause::Empty)),
        Some(first) if request.wants_base64 && first.embedding.get().starts_with('[') => {
            packed(&reply)
        }
        Some(_) => Ok(body),
    }
}

/// One for each text, all of one length.
pub async fn vectors(
    http: &Client,
    target: &Target<'_>,
    model: &Model,
    texts: &[&str],
    report: &mut Report,
) -> Result<Vec<Vec<f32>>, Fault> {
    let body = exchange(
        http,
        target,
        json!({"model": model.id, "input": texts})
            .to_string()
            .into_bytes(),
    )
    .await?;
    let mut items = read(&body, report)?.data;
    items.sort_by_key(|item| item.index);
    let vectors = items
        .iter()
        .map(Item::numbers)
        .collect::<Result<Vec<_>, _>>()?;
    let is_whole = vectors.len() == texts.len()
        && vectors
            .iter()
            .all(|one| !one.is_empty() && one.len() == vectors[0].len());
    if is_whole {
        Ok(vectors)
    } else {
        Err(Fault::own(
            Cause::Garbled,
            "The reply did not hold one vector for each text.",
        ))
    }
}

async fn exchange(http: &Client, target: &Target<'_>, body: Vec<u8>) -> Result<Vec<u8>, Fault> {
    wire::send(openai::post(http, target, "embeddings", body), target)
        .await?
        .bytes(MAX_REPLY_BYTES)
        .await
}

fn read<'a>(body: &'a [u8], report: &mut Report) -> Result<Reply<'a>, Fault> {
    let reply: Reply<'_> = serde_json::from_slice(body).map_err(|_| Fault::new(Cause::Garbled))?;
    let mut usage = reply.usage.clone().unwrap_or_default();
    usage.insert("completion_tokens".to_owned(), 0.into());
    openai::note(&json!({"model": reply.model, "usage": usage}), report);
    Ok(reply)
}

impl Item<'_> {
    fn numbers(&self) -> Result<Vec<f32>, Fault> {
        serde_json::from_str(self.embedding.get()).map_err(|_| Fault::new(Cause::Garbled))
    }
}

/// Some servers send numbers whatever was asked for, and some clients decode whatever comes.
fn packed(reply: &Reply<'_>) -> Result<Vec<u8>, Fault> {
    let items = reply.data.iter().enumerate().map(|(at, item)| {
        let bytes: Vec<_> = item.numbers()?.into_iter().flat_map(f32::to_le_bytes).collect();
        Ok(json!({"object": "embedding", "index": item.index.unwrap_or(at), "embedding": BASE64_STANDARD.encode(bytes)}))
    });
    let data = items.collect::<Result<Vec<_>, Fault>>()?;
    Ok(
        json!({"object": "list", "data": data, "model": reply.model, "usage": reply.usage})
            .to_string()
            .into_bytes(),
    )
}
