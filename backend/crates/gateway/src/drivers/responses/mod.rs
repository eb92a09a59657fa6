//! OpenAI's Responses protocol, used without state: OpenAI is asked to store nothing.

mod decode;

use serde_json::{Value, json};
use waypost_api::Model;
use waypost_core::prompt::{Format, Options, Prompt, ToolChoice};

pub use self::decode::Events;
use super::blocks::{self, Block};
use super::{Target, given, set};

/// A lower limit on output is refused, and clients test a connection with a limit of 1.
const LOWEST_LIMIT: u32 = 16;

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let mut input: Vec<Value> = Vec::new();
    for (role, blocks) in blocks::alternating(target, model, prompt) {
        for item in blocks.into_iter().filter_map(|block| item(role, block)) {
            let same_message = input
                .last_mut()
                .filter(|last| last["role"] == blocks::USER && item["role"] == blocks::USER);
            match same_message.and_then(|last| last["content"].as_array_mut()) {
                Some(content) => content.push(item["content"][0].clone()),
                None => input.push(item),
            }
        }
    }
    let mut body = json!({"model": model.id, "input": input, "stream": true, "store": false});
    if !prompt.system.is_empty() {
        body["instructions"] = prompt.system.as_str().into();
    }
    // Strict is the default here, and refuses a schema that has an optional property.
    let tools = prompt.tools.iter().map(|tool| {
        let mut sent = blocks::tool(tool, ("parameters", tool.parameters.clone()));
        set(
            &mut sent,
            [("type", "function".into()), ("strict", tool.strict.into())],
        );
        sent
    });
    let Options {
        temperature,
        top_p,
        tool_choice,
        one_call_at_a_time,
        format,
        effort,
        ..
    } = &prompt.options;
    let choice = match tool_choice {
        ToolChoice::Auto => Value::Null,
        ToolChoice::None | ToolChoice::Spent => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => json!({"type": "function", "name": name}),
    };
    let format = match format {
        Format::Text => Value::Null,
        Format::Json => json!({"type": "json_object"}),
        Format::Schema(described) => described
            .clone()
            .into_iter()
            .chain([("type".into(), "json_schema".into())])
            .collect(),
    };
    let options = [
        (
            "max_output_tokens",
            json!(
                prompt
                    .max_output_tokens
                    .map(|limit| limit.max(LOWEST_LIMIT))
            ),
        ),
        ("tools", tools.collect()),
        ("tool_choice", choice),
        (
            "parallel_tool_calls",
            json!(one_call_at_a_time.then_some(false)),
        ),
        ("temperature", json!(temperature)),
        ("top_p", json!(top_p)),
        ("text", given([("format", format)])),
        ("reasoning", given([("effort", json!(effort))])),
    ];
    set(&mut body, options);
    body
}

pub fn untranslatable(prompt: &Prompt) -> Option<&'static str> {
    (!prompt.options.stop.is_empty()).then_some("stop")
}

fn item(role: &str, block: Block<'_>) -> Option<Value> {
    let message = |content: Value| json!({"type": "message", "role": role, "content": [content]});
    Some(match block {
        Block::Text(text) if role == blocks::USER => {
            message(json!({"type": "input_text", "text": text}))
        }
        Block::Text(text) => json!({"type": "message", "role": role, "content": text}),
        Block::Image { media_type, base64 } => message(
            json!({"type": "input_image", "image_url": format!("data:{media_type};base64,{base64}"), "detail": "auto"}),
        ),
        Block::LinkedImage(url) => {
            message(json!({"type": "input_image", "image_url": url, "detail": "auto"}))
        }
        Block::Sealed(data) => Some(data)
            .filter(|data| data["type"] == "reasoning")?
            .clone(),
        Block::Call(call) => {
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
        }
        Block::Result { id, text } => {
            json!({"type": "function_call_output", "call_id": id, "output": text})
        }
    })
}
