//! Chat completions, their chunks and errors, for an answer that did not come in this protocol.

use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;
use waypost_api::{Entry, Finish, Part, Parts, ToolCall};
use waypost_core::error::{Error, Kind};
use waypost_core::usage::Usage;

/// The type, among a message's `reasoning_details`, of signed reasoning that its model wants back in a tool loop.
pub const SEALED: &str = "waypost.sealed";
pub const DONE: &[u8] = b"data: [DONE]\n\n";

/// One reply, as far as it has been written.
pub struct Completion {
    run: Uuid,
    created: i64,
    answerer: Entry,
    /// Whether the caller runs tools. An agent's are none of its business.
    has_tools: bool,
    has_begun: bool,
    calls: usize,
    sealed: usize,
}

impl Completion {
    pub fn new(run: Uuid, answerer: Entry, has_tools: bool) -> Self {
        Self {
            run,
            created: Utc::now().timestamp(),
            answerer,
            has_tools,
            has_begun: false,
            calls: 0,
            sealed: 0,
        }
    }

    pub fn whole(mut self, parts: Parts, finish: Option<Finish>, usage: Option<Usage>) -> Vec<u8> {
        let mut message = self.message(parts);
        for call in message
            .get_mut("tool_calls")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            call.as_object_mut().map(|call| call.remove("index"));
        }
        message["content"] = message
            .get("content")
            .cloned()
            .unwrap_or(if self.calls > 0 {
                Value::Null
            } else {
                "".into()
            });
        message["refusal"] = Value::Null;
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": reason(finish)});
        self.envelope("chat.completion", vec![choice], usage)
            .to_string()
            .into_bytes()
    }

    pub fn chunk(&mut self, parts: Parts) -> Vec<u8> {
        let delta = self.message(parts);
        if delta == json!({}) {
            Vec::new()
        } else {
            self.delta(delta, None)
        }
    }

    /// The finish reason, then the usage if it is given.
    pub fn last_chunks(mut self, finish: Option<Finish>, usage: Option<Usage>) -> Vec<u8> {
        let nothing = self.message(Parts::default());
        let mut events = self.delta(nothing, Some(reason(finish)));
        if usage.is_some() {
            push_event(
                &mut events,
                &self
                    .envelope("chat.completion.chunk", Vec::new(), usage)
                    .to_string(),
            );
        }
        events
    }

    fn delta(&self, delta: Value, finish: Option<&str>) -> Vec<u8> {
        let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish});
        let mut event = Vec::new();
        push_event(
            &mut event,
            &self
                .envelope("chat.completion.chunk", vec![choice], None)
                .to_string(),
        );
        event
    }

    fn message(&mut self, parts: Parts) -> Value {
        let (mut text, mut reasoning, mut calls, mut sealed) =
            (String::new(), String::new(), Vec::new(), Vec::new());
        let Entry { provider, model } = &self.answerer;
        for part in parts.0 {
            match part {
                Part::Text { text: more } => text += &more,
                Part::Reasoning { text: more } => reasoning += &more,
                Part::ToolCall(ToolCall {
                    id,
                    name,
                    arguments,
                    ..
                }) if self.has_tools => {
                    let function = json!({"name": name, "arguments": arguments});
                    calls.push(json!({"index": self.calls, "id": id, "type": "function", "function": function}));
                    self.calls += 1;
                }
                Part::SealedReasoning { data } if self.has_tools => {
                    let index = self.sealed;
                    sealed.push(
                        json!({"index": index, "type": SEALED, "provider": provider, "model": model, "data": data}),
                    );
                    self.sealed += 1;
                }
                _ => {}
            }
        }
        let role = if std::mem::replace(&mut self.has_begun, true) {
            ""
        } else {
            "assistant"
        };
        let fields = [
            ("role", role.into()),
            ("content", text.into()),
            ("reasoning_content", reasoning.into()),
            ("tool_calls", calls.into()),
            ("reasoning_details", Value::from(sealed)),
        ];
        fields
            .into_iter()
            .filter(|(_, value)| value != "" && *value != json!([]))
            .collect()
    }

    fn envelope(&self, object: &str, choices: Vec<Value>, usage: Option<Usage>) -> Value {
        let (id, model) = (format!("chatcmpl-{}", self.run), &self.answerer.model);
        let mut reply = json!({"id": id, "object": object, "created": self.created, "model": model, "choices": choices});
        if let Some(Usage {
            input,
            output,
            cache_read,
            cache_write,
        }) = usage
        {
            let prompt: u64 = [input, cache_read, cache_write].map(u64::from).iter().sum();
            reply["usage"] = json!({
                "prompt_tokens": prompt,
                "completion_tokens": output,
                "total_tokens": prompt + u64::from(output),
                "prompt_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
            });
        }
        reply
    }
}

fn reason(finish: Option<Finish>) -> &'static str {
    match finish {
        None | Some(Finish::Complete) => "stop",
        Some(Finish::Length) => "length",
        Some(Finish::ToolCalls) => "tool_calls",
        Some(Finish::Filtered) => "content_filter",
    }
}

/// In JSON a line break is only ever space, so the event can be one line.
pub fn push_event(events: &mut Vec<u8>, json: &str) {
    events.extend_from_slice(b"data: ");
    json.split('\n')
        .for_each(|line| events.extend_from_slice(line.as_bytes()));
    events.extend_from_slice(b"\n\n");
}

pub fn error(error: &Error) -> Value {
    const REQUEST: &str = "invalid_request_error";
    let (kind, code) = match error.kind {
        Kind::Malformed => (REQUEST, "invalid_json"),
        Kind::Unauthorized => (REQUEST, "invalid_api_key"),
        Kind::Forbidden => (REQUEST, "insufficient_permissions"),
        Kind::NotFound if error.field.is_some() => (REQUEST, "model_not_found"),
        Kind::NotFound | Kind::WrongMethod => (REQUEST, "unknown_url"),
        Kind::TooLarge => (REQUEST, "request_too_large"),
        Kind::Conflict | Kind::Invalid => (REQUEST, "invalid_value"),
        Kind::TooLong => (REQUEST, "context_length_exceeded"),
        Kind::RateLimited => ("rate_limit_error", "rate_limit_exceeded"),
        Kind::OverCap | Kind::CapReserved => ("insufficient_quota", "insufficient_quota"),
        Kind::Internal => ("server_error", "internal"),
        Kind::NoAnswer => ("server_error", "no_answer"),
        Kind::Unavailable | Kind::DiskFull | Kind::Undecided => ("server_error", "unavailable"),
        Kind::Busy => ("server_error", "busy"),
        Kind::KillSwitch => ("server_error", "kill_switch"),
    };
    json!({"error": {"message": error.message, "type": kind, "param": error.field, "code": code}})
}
