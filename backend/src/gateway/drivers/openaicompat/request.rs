//! Turns a prompt into the body of a request.

use serde_json::{Value, json};
use waypost_api::{Model, Part, Parts};

use crate::gateway::drivers::Target;
use crate::prompt::{Message, Prompt};

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let system = (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
    let foreign_signature = target.quirks.and_then(|quirks| quirks.foreign_call_signature.as_ref());
    let history = prompt.messages.iter().map(|message| match message {
        Message::User(parts) => json!({"role": "user", "content": content(parts)}),
        Message::Assistant { origin, parts } => assistant(parts, target.is(origin, model), foreign_signature),
        Message::ToolResult { id, text } => json!({"role": "tool", "tool_call_id": id, "content": text}),
    });
    let messages: Vec<_> = system.into_iter().chain(history).collect();
    let mut body =
        json!({"model": model.id, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    if let Some(limit) = prompt.max_output_tokens {
        let field = target.quirks.and_then(|quirks| quirks.token_limit_field.as_deref());
        body[field.unwrap_or("max_tokens")] = limit.into();
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
        let extras = target.quirks.iter().flat_map(|quirks| &quirks.with_tools);
        for extra in extras.filter(|extra| extra.models.iter().any(|start| model.id.starts_with(start))) {
            extra.fields.iter().for_each(|(name, value)| body[name] = value.clone());
        }
    }
    body
}

/// A plain string where that will do, since some servers take nothing else.
fn content(parts: &Parts) -> Value {
    if !parts.0.iter().any(|part| matches!(part, Part::Image { .. })) {
        return parts.text().into();
    }
    let blocks = parts.0.iter().filter_map(|part| match part {
        Part::Text { text } => Some(json!({"type": "text", "text": text})),
        Part::Image { media_type, base64 } => {
            Some(json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}}))
        }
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
        if let Some(signature) = if to_origin { call.signature.as_ref() } else { foreign_signature } {
            sent["extra_content"] = signature.clone();
        }
        sent
    });
    let calls: Vec<_> = calls.collect();
    for part in parts.0.iter().filter(|_| to_origin) {
        match part {
            Part::SealedReasoning { data } if data.is_array() => message["reasoning_details"] = data.clone(),
            Part::Reasoning { text } if !calls.is_empty() => message["reasoning_content"] = text.as_str().into(),
            _ => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}
