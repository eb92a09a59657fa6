//! OpenAI's protocol and System One as Waypost serves them: requests as programs send them, and replies as they
//! expect them. No IO.

mod billing;
mod fields;
mod messages;
mod odds;
mod questions;
pub mod reply;
mod translate;

use std::sync::OnceLock;

use bytes::Bytes;
use serde::Deserialize;
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_core::prompt::Prompt;

pub use self::fields::Fields;
pub use self::odds::Odds;
pub use self::questions::{MAX_OPTIONS, Question, QuestionKind, Questions, text_of};

/// A chat completion. Only what routing needs is read at first, since most go to their provider as they are.
pub struct ChatRequest {
    pub fields: Fields,
    pub model: String,
    pub stream: bool,
    pub wants_usage: bool,
    prompt: OnceLock<Result<Prompt>>,
}

pub struct EmbeddingRequest {
    pub fields: Fields,
    pub model: String,
    pub wants_base64: bool,
}

impl ChatRequest {
    pub fn parse(body: &Bytes) -> Result<Self> {
        #[derive(Deserialize)]
        struct StreamOptions {
            include_usage: Option<bool>,
        }
        let fields = Fields::parse(body)?;
        let model = fields.require("model")?;
        if fields
            .require::<Vec<serde::de::IgnoredAny>>("messages")?
            .is_empty()
        {
            return Err(Error::invalid("messages", "“messages” is empty."));
        }
        let stream = fields.get("stream")?.unwrap_or(false);
        let options: Option<StreamOptions> = fields.get("stream_options")?;
        let wants_usage = options
            .and_then(|options| options.include_usage)
            .unwrap_or(false);
        Ok(Self {
            fields,
            model,
            stream,
            wants_usage,
            prompt: OnceLock::new(),
        })
    }

    /// For a provider of another protocol.
    pub fn prompt(&self) -> Result<&Prompt> {
        self.prompt
            .get_or_init(|| self.translate())
            .as_ref()
            .map_err(Error::clone)
    }

    pub fn translate(&self) -> Result<Prompt> {
        translate::prompt(&self.fields)
    }

    pub fn has_tools(&self) -> bool {
        self.fields
            .raw("tools")
            .is_some_and(|tools| tools.contains(&b'{'))
    }

    pub fn has_images(&self) -> bool {
        self.images().count > 0
    }
}

impl EmbeddingRequest {
    pub fn parse(body: &Bytes) -> Result<Self> {
        let fields = Fields::parse(body)?;
        let model = fields.require("model")?;
        fields.raw("input").ok_or_else(|| field::missing("input"))?;
        let wants_base64 = fields
            .get::<String>("encoding_format")?
            .is_some_and(|format| format == "base64");
        Ok(Self {
            fields,
            model,
            wants_base64,
        })
    }
}

pub fn untranslatable(field: &str) -> Error {
    let field = field::excerpt(field, 64);
    Error::invalid(
        &field,
        format!("“{field}” cannot be translated, and leaving it out would change the answer."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_request_is_read_or_refused_as_the_caller_s_fault() {
        let chat = r#"{"model": "é", "stream": true, "max_tokens": 9, "stop": ["a"], "tools": [{"type": "function", "function": {"name": "f"}}], "messages": [
            {"role": "user", "content": [{"type": "text", "text": "é"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]}, {"role": "tool", "tool_call_id": "c", "content": "x"}]}"#;
        let questions = r#"{"state": {"a": "é"}, "questions": {"q": {"type": "choice", "instructions": "Which?", "criteria": {"a": "A", "b": "B"}}}}"#;
        waypost_fuzz::bytes(
            &[
                chat,
                questions,
                r#"{"model": "m", "input": ["é"], "encoding_format": "base64"}"#,
            ],
            |bytes| {
                let body = Bytes::copy_from_slice(bytes);
                let errors = [
                    ChatRequest::parse(&body)
                        .and_then(|request| request.translate())
                        .err(),
                    EmbeddingRequest::parse(&body).err(),
                    Questions::parse(bytes).err(),
                ];
                assert!(
                    errors
                        .into_iter()
                        .flatten()
                        .all(|error| error.kind != waypost_core::error::Kind::Internal)
                );
            },
        );
    }
}
