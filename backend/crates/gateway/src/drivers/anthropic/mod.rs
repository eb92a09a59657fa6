//! Anthropic's Messages protocol. Thinking is left to the model: the newer ones think by default, and refuse a budget.

mod decode;

use reqwest::header::HeaderValue;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use waypost_api::Model;
use waypost_core::prompt::{Format, Options, Prompt, ToolChoice};

pub use self::decode::Events;
use super::blocks::{self, Block};
use super::{Target, given, output_limit, set};

/// The older of the two versions, which compatible servers know too.
const VERSION: &str = "2023-06-01";
/// A limit is required. Every current model accepts this one.
const UNKNOWN_MODEL_LIMIT: u32 = 8192;

pub fn endpoint(http: &Client, target: &Target<'_>, method: Method, path: &str) -> RequestBuilder {
    let request = http
        .request(method, format!("{}/{path}", target.provider.base_url))
        .header("anthropic-version", VERSION);
    match target
        .keys
        .key
        .as_ref()
        .and_then(|key| HeaderValue::from_str(key.expose()).ok())
    {
        Some(mut key) => {
            key.set_sensitive(true);
            request.header("x-api-key", key)
        }
        None => request,
    }
}

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let messages = blocks::alternating(target, model, prompt);
    let cached = blocks::cache_points(prompt, &messages);
    let mut messages: Vec<_> = messages
        .into_iter()
        .map(
            |(role, blocks)| json!({"role": role, "content": blocks.into_iter().filter_map(block).collect::<Vec<_>>()}),
        )
        .collect();
    let mut system =
        Some(json!({"type": "text", "text": prompt.system})).filter(|_| !prompt.system.is_empty());
    if prompt.will_continue {
        // The mark on the instructions serves every chat with this agent.
        let marked = messages
            .iter_mut()
            .enumerate()
            .filter(|(at, _)| cached.contains(at));
        let ends = marked.filter_map(|(_, message)| message["content"].as_array_mut()?.last_mut());
        for block in system.iter_mut().chain(ends) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    let limit = output_limit(model, prompt).unwrap_or(UNKNOWN_MODEL_LIMIT);
    let mut body =
        json!({"model": model.id, "max_tokens": limit, "messages": messages, "stream": true});
    if let Some(system) = system {
        body["system"] = json!([system]);
    }
    let Options {
        temperature,
        top_p,
        stop,
        tool_choice,
        one_call_at_a_time,
        format,
        effort,
        ..
    } = &prompt.options;
    let tools = prompt
        .tools
        .iter()
        .map(|tool| blocks::tool(tool, ("input_schema", tool.parameters.clone())));
    let mut choice = match tool_choice {
        ToolChoice::Auto if !one_call_at_a_time => Value::Null,
        ToolChoice::Auto => json!({"type": "auto"}),
        ToolChoice::None | ToolChoice::Spent => json!({"type": "none"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Named(name) => json!({"type": "tool", "name": name}),
    };
    if *one_call_at_a_time && !matches!(tool_choice, ToolChoice::None | ToolChoice::Spent) {
        choice["disable_parallel_tool_use"] = true.into();
    }
    let format = match format {
        Format::Schema(described) => json!({"type": "json_schema", "schema": described["schema"]}),
        Format::Text | Format::Json => Value::Null,
    };
    let options = [
        ("tools", tools.collect()),
        ("tool_choice", choice),
        ("temperature", json!(temperature)),
        ("top_p", json!(top_p)),
        ("stop_sequences", json!(stop)),
        (
            "output_config",
            given([("format", format), ("effort", json!(effort))]),
        ),
    ];
    set(&mut body, options);
    body
}

/// JSON can be asked for only with a schema, and thinking cannot be switched off.
pub fn untranslatable(Prompt { options, .. }: &Prompt) -> Option<&'static str> {
    if options.format == Format::Json {
        return Some("response_format");
    }
    matches!(options.effort.as_deref(), Some("none" | "minimal")).then_some("reasoning_effort")
}

fn block(block: Block<'_>) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image { media_type, base64 } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}})
        }
        Block::LinkedImage(url) => json!({"type": "image", "source": {"type": "url", "url": url}}),
        Block::Sealed(data) => Some(data)
            .filter(|data| data["type"] == "thinking" || data["type"] == "redacted_thinking")?
            .clone(),
        Block::Call(call) => {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": blocks::arguments(call)})
        }
        Block::Result { id, text } => {
            json!({"type": "tool_result", "tool_use_id": id, "content": text})
        }
    })
}
