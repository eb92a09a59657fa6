//! The body of a request: made from a prompt, or a caller's own with the fewest changes.

use serde_json::{Value, json};
use waypost_api::{Model, Part, Parts};
use waypost_core::prompt::{Format, Message, Options, Prompt, ToolChoice};
use waypost_protocols::ChatRequest;

use crate::drivers::{Target, set};

const TOKEN_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let system =
        (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let foreign_signature = target
        .quirks
        .and_then(|quirks| quirks.foreign_call_signature.as_ref());
    let history = prompt.messages.iter().map(|message| match message {
        Message::User(parts) => json!({"role": "user", "content": content(parts)}),
        Message::Assistant { origin, parts } => {
            assistant(parts, target.is(origin, model), foreign_signature)
        }
        Message::ToolResult { id, text } => {
            json!({"role": "tool", "tool_call_id": id, "content": text})
        }
    });
    let messages: Vec<_> = system.into_iter().chain(history).collect();
    let mut body = json!({"model": model.id, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    if let Some(limit) = prompt.max_output_tokens {
        let field = target
            .quirks
            .and_then(|quirks| quirks.token_limit_field.as_deref());
        body[field.unwrap_or("max_tokens")] = limit.into();
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
        set(
            &mut body,
            [(
                "tool_choice",
                json!((prompt.options.tool_choice == ToolChoice::Spent).then_some("none")),
            )],
        );
        with_tools(target, model).for_each(|(name, value)| body[name] = value.clone());
    }
    let Options {
        temperature,
        top_p,
        stop,
        format,
        effort,
        others,
        ..
    } = &prompt.options;
    let format = match format {
        Format::Text => Value::Null,
        Format::Json => json!({"type": "json_object"}),
        Format::Schema(described) => json!({"type": "json_schema", "json_schema": described}),
    };
    let options = [
        ("temperature", json!(temperature)),
        ("top_p", json!(top_p)),
        ("stop", json!(stop)),
    ];
    set(
        &mut body,
        options.into_iter().chain([
            ("response_format", format),
            ("reasoning_effort", json!(effort)),
        ]),
    );
    others
        .iter()
        .for_each(|(name, value)| body[name] = value.clone());
    body
}

/// Names the model, asks for usage, and applies the brand's quirks where the caller has not chosen otherwise.
pub fn passed_body(target: &Target<'_>, model: &Model, chat: &ChatRequest) -> Vec<u8> {
    let sent = |name: &str| chat.fields.get::<Value>(name).ok().flatten();
    let mut changes = vec![("model", Value::from(model.id.as_str()))];
    if chat.stream && !chat.wants_usage {
        let mut options = sent("stream_options")
            .filter(Value::is_object)
            .unwrap_or_default();
        options["include_usage"] = true.into();
        changes.push(("stream_options", options));
    }
    if let Some(quirks) = target.quirks {
        let own = quirks
            .token_limit_field
            .as_deref()
            .unwrap_or(TOKEN_LIMITS[0]);
        for (other, limit) in TOKEN_LIMITS
            .into_iter()
            .filter(|name| *name != own)
            .filter_map(|name| Some((name, sent(name)?)))
        {
            changes.extend([(other, Value::Null), (own, sent(own).unwrap_or(limit))]);
        }
    }
    if chat.has_tools() {
        let extras = with_tools(target, model).filter(|(name, _)| chat.fields.raw(name).is_none());
        changes.extend(extras.map(|(name, value)| (name.as_str(), value.clone())));
        if let Some(signature) = target
            .quirks
            .and_then(|quirks| quirks.foreign_call_signature.as_ref())
        {
            changes
                .extend(sent("messages").map(|messages| ("messages", signed(messages, signature))));
        }
    }
    chat.fields.to_json(&changes)
}

fn with_tools<'a>(
    target: &Target<'a>,
    model: &'a Model,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let extras = target
        .quirks
        .into_iter()
        .flat_map(|quirks| &quirks.with_tools);
    extras
        .filter(|extra| extra.models.iter().any(|start| model.id.starts_with(start)))
        .flat_map(|extra| &extra.fields)
}

/// Most clients drop a call's signature, and a call that another model made has none.
fn signed(mut messages: Value, signature: &Value) -> Value {
    let lists = messages
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(|message| message.get_mut("tool_calls"));
    for call in lists
        .filter_map(Value::as_array_mut)
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        call.entry("extra_content")
            .or_insert_with(|| signature.clone());
    }
    messages
}

/// A plain string where that will do, since some servers take nothing else.
fn content(parts: &Parts) -> Value {
    if !parts.0.iter().any(Part::is_image) {
        return parts.text().into();
    }
    let blocks = parts.0.iter().filter_map(|part| match part {
        Part::Text { text } => Some(json!({"type": "text", "text": text})),
        Part::Image { media_type, base64 } => {
            Some(json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}}))
        }
        Part::LinkedImage { url } => Some(json!({"type": "image_url", "image_url": {"url": url}})),
        _ => None,
    });
    blocks.collect()
}

/// Signatures go back to their origin only. So does plain reasoning, and only beside the tool calls that need it.
fn assistant(parts: &Parts, to_origin: bool, foreign_signature: Option<&Value>) -> Value {
    let mut message = json!({"role": "assistant", "content": parts.text()});
    let calls = parts.tool_calls().map(|call| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if let Some(signature) = if to_origin {
            call.signature.as_ref()
        } else {
            foreign_signature
        } {
            sent["extra_content"] = signature.clone();
        }
        sent
    });
    let calls: Vec<_> = calls.collect();
    for part in parts.0.iter().filter(|_| to_origin) {
        match part {
            Part::SealedReasoning { data } if data.is_array() => {
                message["reasoning_details"] = data.clone()
            }
            Part::Reasoning { text } if !calls.is_empty() => {
                message["reasoning_content"] = text.as_str().into()
            }
            _ => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}
