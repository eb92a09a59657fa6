//! Writes a prompt as a chat completion request.

use serde_json::{Value, json};
use waypost_api::{Part, Parts, ToolCall};
use waypost_core::prompt::{Format, Message, Prompt, Tool, ToolChoice};

use crate::json::{data_url, set_optional};
use crate::recipient::Recipient;

pub(crate) fn write_request(recipient: Recipient<'_>, prompt: &Prompt) -> Value {
    let mut body = json!({
        "model": recipient.model.id,
        "messages": write_messages(recipient, prompt),
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    if let Some(limit) = prompt.max_output_tokens {
        body[token_limit_field(recipient)] = limit.into();
    }

    let options = &prompt.options;
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(write_tool).collect();
        let tool_choice = write_tool_choice(&options.tool_choice);
        set_optional(&mut body, "tool_choice", tool_choice);
        if options.one_call_at_a_time {
            body["parallel_tool_calls"] = false.into();
        }
        for (name, value) in extra_tool_fields(recipient) {
            body[name] = value.clone();
        }
    }

    set_optional(&mut body, "temperature", options.temperature);
    set_optional(&mut body, "top_p", options.top_p);
    set_optional(&mut body, "stop", options.stop.as_slice());
    set_optional(&mut body, "response_format", write_format(&options.format));
    set_optional(&mut body, "reasoning_effort", options.effort.as_deref());
    for (name, value) in &options.others {
        body[name] = value.clone();
    }
    body
}

/// Returns the name under which the provider takes the limit on output.
pub(super) fn token_limit_field(recipient: Recipient<'_>) -> &str {
    recipient
        .quirks
        .and_then(|quirks| quirks.token_limit_field.as_deref())
        .unwrap_or("max_tokens")
}

/// Returns the fields that this model needs in a request that offers tools.
pub(super) fn extra_tool_fields(recipient: Recipient<'_>) -> Vec<(&String, &Value)> {
    let Some(quirks) = recipient.quirks else {
        return Vec::new();
    };
    let is_for_model = |prefix: &String| recipient.model.id.starts_with(prefix);
    quirks
        .with_tools
        .iter()
        .filter(|extra| extra.models.iter().any(is_for_model))
        .flat_map(|extra| &extra.fields)
        .collect()
}

/// Returns what the provider takes in place of a signature, on a call that another model made.
pub(super) fn placeholder_signature(recipient: Recipient<'_>) -> Option<&Value> {
    recipient.quirks?.foreign_call_signature.as_ref()
}

fn write_messages(recipient: Recipient<'_>, prompt: &Prompt) -> Vec<Value> {
    let mut messages = Vec::new();
    if !prompt.system.is_empty() {
        messages.push(json!({"role": "system", "content": prompt.system}));
    }
    for message in &prompt.messages {
        messages.push(match message {
            Message::User(parts) => json!({"role": "user", "content": write_user_content(parts)}),
            Message::Assistant { origin, parts } if recipient.is(origin) => write_own_reply(parts),
            Message::Assistant { parts, .. } => write_foreign_reply(recipient, parts),
            Message::ToolResult { id, text } => {
                json!({"role": "tool", "tool_call_id": id, "content": text})
            }
        });
    }
    messages
}

/// Writes a plain string where that will do, since some servers take nothing else.
fn write_user_content(parts: &Parts) -> Value {
    if !parts.0.iter().any(Part::is_image) {
        return parts.text().into();
    }
    let image = |url: &str| json!({"type": "image_url", "image_url": {"url": url}});
    let content = parts.0.iter().filter_map(|part| match part {
        Part::Text { text } => Some(json!({"type": "text", "text": text})),
        Part::Image { media_type, base64 } => Some(image(&data_url(media_type, base64))),
        Part::LinkedImage { url } => Some(image(url)),
        _ => None,
    });
    content.collect()
}

/// Writes an earlier reply for the model that made it, which gets its signatures back. It gets its
/// plain reasoning back only beside the tool calls that need it.
fn write_own_reply(parts: &Parts) -> Value {
    let calls: Vec<_> = parts
        .tool_calls()
        .map(|call| write_tool_call(call, call.signature.as_ref()))
        .collect();

    let mut message = json!({"role": "assistant", "content": parts.text()});
    for part in &parts.0 {
        match part {
            Part::SealedReasoning { data } if data.is_array() => {
                message["reasoning_details"] = data.clone();
            }
            Part::Reasoning { text } if !calls.is_empty() => {
                message["reasoning_content"] = text.as_str().into();
            }
            _ => {}
        }
    }
    set_optional(&mut message, "tool_calls", calls);
    message
}

/// Writes an earlier reply of another model, without its signatures or its reasoning.
fn write_foreign_reply(recipient: Recipient<'_>, parts: &Parts) -> Value {
    let calls: Vec<_> = parts
        .tool_calls()
        .map(|call| write_tool_call(call, placeholder_signature(recipient)))
        .collect();

    let mut message = json!({"role": "assistant", "content": parts.text()});
    set_optional(&mut message, "tool_calls", calls);
    message
}

fn write_tool_call(call: &ToolCall, signature: Option<&Value>) -> Value {
    let mut written = json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
    });
    if let Some(signature) = signature {
        written["extra_content"] = signature.clone();
    }
    written
}

fn write_tool(tool: &Tool) -> Value {
    let mut written = json!({
        "type": "function",
        "function": {
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        },
    });
    if tool.strict {
        written["function"]["strict"] = true.into();
    }
    written
}

fn write_tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => Value::Null,
        ToolChoice::None | ToolChoice::Spent => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => json!({"type": "function", "function": {"name": name}}),
    }
}

fn write_format(format: &Format) -> Value {
    match format {
        Format::Text => Value::Null,
        Format::Json => json!({"type": "json_object"}),
        Format::Schema(spec) => json!({"type": "json_schema", "json_schema": spec}),
    }
}
