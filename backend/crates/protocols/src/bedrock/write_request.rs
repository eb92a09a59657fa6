//! Writes a prompt as a Converse request. The model is named in the address, not in the body.

use serde_json::{Value, json};
use waypost_api::Part;
use waypost_core::prompt::{Format, Prompt, Tool, ToolChoice};

use crate::anthropic;
use crate::blocks::{self, Block, ToolHistory};
use crate::json::{optional_object, set_optional};
use crate::recipient::Recipient;

pub(crate) fn write_request(recipient: Recipient<'_>, prompt: &Prompt) -> Value {
    let mut body = json!({"messages": write_messages(recipient, prompt)});
    if !prompt.system.is_empty() {
        let mut system = vec![json!({"text": prompt.system})];
        if should_cache(recipient, prompt) {
            system.push(cache_point());
        }
        body["system"] = system.into();
    }
    if offers_tools(prompt) {
        body["toolConfig"] = write_tool_config(prompt);
    }

    let options = &prompt.options;
    let inference_config = optional_object([
        ("maxTokens", json!(recipient.output_limit(prompt))),
        ("temperature", json!(options.temperature)),
        ("topP", json!(options.top_p)),
        ("stopSequences", json!(options.stop)),
    ]);
    let output_config = optional_object([
        ("textFormat", write_format(&options.format)),
        ("effort", json!(options.effort)),
    ]);
    set_optional(&mut body, "inferenceConfig", inference_config);
    set_optional(&mut body, "outputConfig", output_config);
    body
}

/// Converse lacks what Anthropic's protocol lacks. It also fetches no image, and cannot forbid
/// parallel tool calls.
pub(crate) fn unsupported_field(prompt: &Prompt) -> Option<&'static str> {
    if prompt.has_part(|part| matches!(part, Part::LinkedImage { .. })) {
        return Some("image_url");
    }
    if let Some(field) = anthropic::unsupported_field(prompt) {
        return Some(field);
    }
    if prompt.options.one_call_at_a_time {
        return Some("parallel_tool_calls");
    }
    None
}

/// Bedrock cannot be told to call no tool, so in that case it is offered none.
fn offers_tools(prompt: &Prompt) -> bool {
    !prompt.tools.is_empty() && prompt.options.tool_choice != ToolChoice::None
}

/// Only some models accept a cache point.
fn should_cache(recipient: Recipient<'_>, prompt: &Prompt) -> bool {
    let Some(quirks) = recipient.quirks else {
        return false;
    };
    let mut id_parts = quirks.cache_point_models.iter();
    prompt.will_continue && id_parts.any(|part| recipient.model.id.contains(part))
}

fn cache_point() -> Value {
    json!({"cachePoint": {"type": "default"}})
}

fn write_messages(recipient: Recipient<'_>, prompt: &Prompt) -> Vec<Value> {
    let tool_history = if offers_tools(prompt) {
        ToolHistory::AsBlocks
    } else {
        ToolHistory::AsText
    };
    let history = blocks::alternating(recipient, &prompt.messages, tool_history);
    let cache_points = blocks::cache_points(prompt, &history);

    let mut messages = Vec::new();
    for (index, message) in history.into_iter().enumerate() {
        let mut content: Vec<_> = message.blocks.into_iter().filter_map(write_block).collect();
        if cache_points.contains(&index) && should_cache(recipient, prompt) {
            content.push(cache_point());
        }
        messages.push(json!({"role": message.role.as_str(), "content": content}));
    }
    messages
}

/// Returns `None` for a linked image, and for reasoning that was sealed in another protocol's form.
fn write_block(block: Block<'_>) -> Option<Value> {
    let written = match block {
        Block::Text(text) => json!({"text": text}),
        Block::Image { media_type, base64 } => {
            let format = media_type.trim_start_matches("image/");
            json!({"image": {"format": format, "source": {"bytes": base64}}})
        }
        Block::SealedReasoning(data) if data.get("reasoningContent").is_some() => data.clone(),
        Block::SealedReasoning(_) | Block::LinkedImage(_) => return None,
        Block::ToolCall(call) => {
            let input = blocks::parse_arguments(call);
            json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": input}})
        }
        Block::ToolResult { id, text } => {
            json!({"toolResult": {"toolUseId": id, "content": [{"text": text}]}})
        }
    };
    Some(written)
}

fn write_tool_config(prompt: &Prompt) -> Value {
    let choice = match &prompt.options.tool_choice {
        ToolChoice::Auto | ToolChoice::None | ToolChoice::Spent => Value::Null,
        ToolChoice::Required => json!({"any": {}}),
        ToolChoice::Named(name) => json!({"tool": {"name": name}}),
    };
    let tools = prompt.tools.iter().map(write_tool).collect();
    optional_object([("tools", tools), ("toolChoice", choice)])
}

fn write_tool(tool: &Tool) -> Value {
    let schema = json!({"json": tool.parameters});
    json!({"toolSpec": blocks::tool_definition(tool, "inputSchema", schema)})
}

fn write_format(format: &Format) -> Value {
    let Format::Schema(spec) = format else {
        return Value::Null;
    };
    // Converse takes the schema as a string of JSON.
    let schema = optional_object([
        ("schema", spec["schema"].to_string().into()),
        ("name", json!(spec.get("name"))),
    ]);
    json!({"type": "json_schema", "structure": {"jsonSchema": schema}})
}
