//! Reads and writes OpenAI's embeddings protocol. A caller's request and its reply pass through,
//! and Waypost's own requests are read into vectors.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use waypost_api::Model;
use waypost_core::error::Result;
use waypost_core::field;

use crate::cause::ReplyError;
use crate::fields::Fields;
use crate::neutral::Metadata;
use crate::openai_usage;

/// A caller's request for embeddings.
pub struct EmbeddingRequest {
    fields: Fields,
    pub model: String,
    wants_base64: bool,
}

impl EmbeddingRequest {
    pub fn parse(body: &Bytes) -> Result<Self> {
        let fields = Fields::parse(body)?;
        let model = fields.require("model")?;
        if fields.raw("input").is_none() {
            return Err(field::missing("input"));
        }
        let format: Option<String> = fields.get("encoding_format")?;
        Ok(Self {
            fields,
            model,
            wants_base64: format.as_deref() == Some("base64"),
        })
    }

    /// Returns the approximate size of the request, in bytes.
    pub fn size(&self) -> usize {
        self.fields.size()
    }

    /// Writes the request as it was sent, but with the provider's id for the model.
    pub fn pass_request(&self, model: &Model) -> Vec<u8> {
        self.fields.to_json(&[("model", model.id.as_str().into())])
    }

    /// Checks the provider's reply, and returns the body that the caller gets.
    pub fn pass_reply(
        &self,
        body: Vec<u8>,
        metadata: &mut Metadata,
    ) -> Result<Vec<u8>, ReplyError> {
        let list = EmbeddingList::read(&body, metadata)?;
        let first = list.data.first().ok_or(ReplyError::Empty)?;
        // Some servers send numbers whatever was asked for, and some clients decode whatever comes.
        let has_numbers = first.embedding.get().starts_with('[');
        if self.wants_base64 && has_numbers {
            return list.to_base64_json();
        }
        Ok(body)
    }
}

/// Writes Waypost's own request for the vectors of some texts.
pub fn write_request(model: &Model, texts: &[&str]) -> Vec<u8> {
    let body = json!({"model": model.id, "input": texts});
    body.to_string().into_bytes()
}

/// Returns one vector for each of `text_count` texts, in their order and all of one length.
pub fn read_reply(
    body: &[u8],
    text_count: usize,
    metadata: &mut Metadata,
) -> Result<Vec<Vec<f32>>, ReplyError> {
    let mut embeddings = EmbeddingList::read(body, metadata)?.data;
    embeddings.sort_by_key(|embedding| embedding.index);
    let vectors = embeddings
        .iter()
        .map(Embedding::vector)
        .collect::<Result<Vec<_>, _>>()?;

    let has_one_length = vectors
        .iter()
        .all(|vector| !vector.is_empty() && vector.len() == vectors[0].len());
    if vectors.len() != text_count || !has_one_length {
        let message = "The reply did not hold one vector for each text.";
        return Err(ReplyError::Invalid(message.to_owned()));
    }
    Ok(vectors)
}

#[derive(Deserialize)]
struct EmbeddingList<'a> {
    #[serde(borrow)]
    data: Vec<Embedding<'a>>,
    #[serde(default)]
    model: Value,
    usage: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Embedding<'a> {
    index: Option<usize>,
    #[serde(borrow)]
    embedding: &'a RawValue,
}

impl<'a> EmbeddingList<'a> {
    fn read(body: &'a [u8], metadata: &mut Metadata) -> Result<Self, ReplyError> {
        let list: Self = serde_json::from_slice(body).map_err(|_| ReplyError::Garbled)?;
        // Embeddings have no output tokens, and usage without that count would be taken as unknown.
        let mut usage = list.usage.clone().unwrap_or_default();
        usage.insert("completion_tokens".to_owned(), 0.into());
        openai_usage::record(&json!({"model": list.model, "usage": usage}), metadata);
        Ok(list)
    }

    fn to_base64_json(&self) -> Result<Vec<u8>, ReplyError> {
        let mut data = Vec::new();
        for (position, embedding) in self.data.iter().enumerate() {
            let vector = embedding.vector()?;
            let bytes: Vec<_> = vector.into_iter().flat_map(f32::to_le_bytes).collect();
            data.push(json!({
                "object": "embedding",
                "index": embedding.index.unwrap_or(position),
                "embedding": BASE64_STANDARD.encode(bytes),
            }));
        }
        let list = json!({
            "object": "list",
            "data": data,
            "model": self.model,
            "usage": self.usage,
        });
        Ok(list.to_string().into_bytes())
    }
}

impl Embedding<'_> {
    fn vector(&self) -> Result<Vec<f32>, ReplyError> {
        serde_json::from_str(self.embedding.get()).map_err(|_| ReplyError::Garbled)
    }
}
