//! OpenAI's Responses protocol, used without state: OpenAI is asked to store nothing.

mod decode;

use serde_json::{Value, json};
use waypost_api::Model;

pub use self::decode::Events;
use super::Target;
use super::blocks::{self, Block};
use crate::prompt::Prompt;

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let mut input: Vec<Value> = Vec::new();
    for (role, blocks) in blocks::alternating(target, model, prompt) {
        for item in blocks.into_iter().filter_map(|block| item(role, block)) {
            let same_message =
                input.last_mut().filter(|last| last["role"] == blocks::USER && item["role"] == blocks::USER);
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
    if let Some(limit) = prompt.max_output_tokens {
        body["max_output_tokens"] = limit.into();
    }
    if !prompt.tools.is_empty() {
        // Strict is the default here, and refuses a schema that has an optional property.
        let tools = prompt.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body
}

fn item(role: &str, block: Block<'_>) -> Option<Value> {
    let message = |content: Value| json!({"type": "message", "role": role, "content": [content]});
    Some(match block {
        Block::Text(text) if role == blocks::USER => message(json!({"type": "input_text", "text": text})),
        Block::Text(text) => json!({"type": "message", "role": role, "content": text}),
        Block::Image { media_type, base64 } => message(
            json!({"type": "input_image", "image_url": format!("data:{media_type};base64,{base64}"), "detail": "auto"}),
        ),
        Block::Sealed(data) => Some(data).filter(|data| data["type"] == "reasoning")?.clone(),
        Block::Call(call) => {
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
        }
        Block::Result { id, text } => json!({"type": "function_call_output", "call_id": id, "output": text}),
    })
}
