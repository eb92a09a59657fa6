//! Writes a prompt as a Messages request.
//!
//! Thinking is left to the model, because the newer ones think by default and refuse a budget.

use serde_json::{Value, json};
use waypost_core::prompt::{Format, Options, Prompt, Tool, ToolChoice};

use crate::blocks::{self, Block, ToolHistory};
use crate::json::{optional_object, set_optional};
use crate::recipient::Recipient;

/// The protocol requires a limit on output. Every current model accepts this one.
const FALLBACK_OUTPUT_TOKENS: u32 = 8192;

pub(crate) fn write_request(recipient: Recipient<'_>, prompt: &Prompt) -> Value {
    let mut body = json!({
        "model": recipient.model.id,
        "max_tokens": recipient.output_limit(prompt).unwrap_or(FALLBACK_OUTPUT_TOKENS),
        "messages": write_messages(recipient, prompt),
        "stream": true,
    });
    if !prompt.system.is_empty() {
        let mut system = json!({"type": "text", "text": prompt.system});
        if prompt.will_continue {
            // The mark on the instructions serves every chat with this agent.
            mark_for_caching(&mut system);
        }
        body["system"] = json!([system]);
    }

    let options = &prompt.options;
    let tools: Vec<_> = prompt.tools.iter().map(write_tool).collect();
    let output_config = optional_object([
        ("format", write_format(&options.format)),
        ("effort", json!(options.effort)),
    ]);
    set_optional(&mut body, "tools", tools);
    set_optional(&mut body, "tool_choice", write_tool_choice(options));
    set_optional(&mut body, "temperature", options.temperature);
    set_optional(&mut body, "top_p", options.top_p);
    set_optional(&mut body, "stop_sequences", options.stop.as_slice());
    set_optional(&mut body, "output_config", output_config);
    body
}

/// JSON can be asked for only with a schema, and thinking cannot be switched off.
pub(crate) fn unsupported_field(prompt: &Prompt) -> Option<&'static str> {
    let options = &prompt.options;
    if options.format == Format::Json {
        Some("response_format")
    } else if matches!(options.effort.as_deref(), Some("none" | "minimal")) {
        Some("reasoning_effort")
    } else {
        None
    }
}

fn write_messages(recipient: Recipient<'_>, prompt: &Prompt) -> Vec<Value> {
    let history = blocks::alternating(recipient, &prompt.messages, ToolHistory::of(prompt));
    let cache_points = blocks::cache_points(prompt, &history);

    let mut messages = Vec::new();
    for (index, message) in history.into_iter().enumerate() {
        let mut content: Vec<_> = message.blocks.into_iter().filter_map(write_block).collect();
        if prompt.will_continue
            && cache_points.contains(&index)
            && let Some(last_block) = content.last_mut()
        {
            mark_for_caching(last_block);
        }
        messages.push(json!({"role": message.role.as_str(), "content": content}));
    }
    messages
}

fn mark_for_caching(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

/// Returns `None` for reasoning that was sealed in another protocol's form.
fn write_block(block: Block<'_>) -> Option<Value> {
    let written = match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image { media_type, base64 } => json!({
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": base64},
        }),
        Block::LinkedImage(url) => json!({"type": "image", "source": {"type": "url", "url": url}}),
        Block::SealedReasoning(data) => match data["type"].as_str() {
            Some("thinking" | "redacted_thinking") => data.clone(),
            _ => return None,
        },
        Block::ToolCall(call) => json!({
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": blocks::parse_arguments(call),
        }),
        Block::ToolResult { id, text } => {
            json!({"type": "tool_result", "tool_use_id": id, "content": text})
        }
    };
    Some(written)
}

fn write_tool(tool: &Tool) -> Value {
    blocks::tool_definition(tool, "input_schema", tool.parameters.clone())
}

fn write_tool_choice(options: &Options) -> Value {
    let mut choice = match &options.tool_choice {
        ToolChoice::Auto if !options.one_call_at_a_time => return Value::Null,
        ToolChoice::None | ToolChoice::Spent => return json!({"type": "none"}),
        ToolChoice::Auto => json!({"type": "auto"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Named(name) => json!({"type": "tool", "name": name}),
    };
    if options.one_call_at_a_time {
        choice["disable_parallel_tool_use"] = true.into();
    }
    choice
}

fn write_format(format: &Format) -> Value {
    match format {
        Format::Schema(spec) => json!({"type": "json_schema", "schema": spec["schema"]}),
        Format::Text | Format::Json => Value::Null,
    }
}
