//! Reads a chat completion request into the neutral request. Nothing that could change the answer
//! is dropped.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_core::prompt::{Format, Options, Prompt, Tool, ToolChoice};

use super::read_messages::read_messages;
use crate::fields::Fields;
use crate::neutral::untranslatable;

/// These fields are read here, or by [`ChatRequest`](super::ChatRequest).
const TRANSLATED_FIELDS: [&str; 14] = [
    "model",
    "messages",
    "stream",
    "stream_options",
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "top_p",
    "stop",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "reasoning_effort",
];

/// These fields are about billing, caching, speed or logging, and do not change the answer.
const IGNORED_FIELDS: [&str; 9] = [
    "metadata",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
];

#[derive(Deserialize)]
struct OfferedTool {
    function: Option<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    description: Option<String>,
    parameters: Option<Map<String, Value>>,
    strict: Option<bool>,
}

pub(super) fn read_request(fields: &Fields) -> Result<Prompt> {
    let mut prompt = read_messages(fields.require("messages")?)?;
    prompt.tools = read_tools(fields)?;
    prompt.will_continue =
        asks_for_caching(fields) || !prompt.tools.is_empty() || prompt.messages.len() > 1;

    let max_completion_tokens = fields.get("max_completion_tokens")?;
    let max_tokens = fields.get("max_tokens")?;
    prompt.max_output_tokens = max_completion_tokens.or(max_tokens);

    prompt.options = read_options(fields, &prompt.tools)?;
    Ok(prompt)
}

/// Returns a field of the prompt that only chat completions have, if the prompt needs one.
pub fn exclusive_field(prompt: &Prompt) -> Option<&str> {
    prompt.options.others.keys().next().map(String::as_str)
}

fn asks_for_caching(fields: &Fields) -> bool {
    let messages = fields.raw("messages").unwrap_or_default();
    String::from_utf8_lossy(messages).contains(r#""cache_control""#)
}

fn read_tools(fields: &Fields) -> Result<Vec<Tool>> {
    let offered: Vec<OfferedTool> = fields.get("tools")?.unwrap_or_default();
    let mut tools = Vec::new();
    for (index, tool) in offered.into_iter().enumerate() {
        let Some(function) = tool.function else {
            return Err(untranslatable(&format!("tools[{index}]")));
        };
        let parameters = match function.parameters {
            Some(schema) if !schema.is_empty() => Value::Object(schema),
            _ => json!({"type": "object", "properties": {}}),
        };
        tools.push(Tool {
            name: function.name,
            description: function.description.unwrap_or_default(),
            parameters,
            strict: function.strict.unwrap_or(false),
        });
    }
    Ok(tools)
}

fn read_options(fields: &Fields, tools: &[Tool]) -> Result<Options> {
    let temperature = read_sampling(fields, "temperature")?;
    let top_p = read_sampling(fields, "top_p")?;
    let stop = read_stop(fields)?;
    let tool_choice = read_tool_choice(fields, tools)?;
    let parallel_tool_calls = fields.get("parallel_tool_calls")?;
    Ok(Options {
        temperature,
        top_p,
        stop,
        tool_choice,
        one_call_at_a_time: parallel_tool_calls == Some(false) && !tools.is_empty(),
        format: read_format(fields)?,
        effort: fields.get("reasoning_effort")?,
        others: read_other_fields(fields)?,
    })
}

/// Drops a sampling setting that is at its default of 1. Many clients always send it, and some
/// models refuse it even then.
fn read_sampling(fields: &Fields, name: &str) -> Result<Option<f64>> {
    let setting: Option<f64> = fields.get(name)?;
    Ok(setting.filter(|value| *value != 1.0))
}

/// Reads `stop`, which is one text or a list of them.
fn read_stop(fields: &Fields) -> Result<Vec<String>> {
    if let Some(Value::String(sequence)) = fields.get("stop")? {
        return Ok(vec![sequence]);
    }
    Ok(fields.get("stop")?.unwrap_or_default())
}

fn read_tool_choice(fields: &Fields, tools: &[Tool]) -> Result<ToolChoice> {
    let Some(choice) = fields.get::<Value>("tool_choice")? else {
        return Ok(ToolChoice::Auto);
    };
    let no_such_tool = || {
        let message = "“tool_choice” asks for a tool that is not in “tools”.";
        Err(Error::invalid("tool_choice", message))
    };

    if let Some(name) = choice["function"]["name"].as_str() {
        if !tools.iter().any(|tool| tool.name == name) {
            return no_such_tool();
        }
        return Ok(ToolChoice::Named(name.to_owned()));
    }
    match choice.as_str() {
        Some("auto") => Ok(ToolChoice::Auto),
        Some("none") if tools.is_empty() => Ok(ToolChoice::Auto),
        Some("none") => Ok(ToolChoice::None),
        Some("required") if tools.is_empty() => no_such_tool(),
        Some("required") => Ok(ToolChoice::Required),
        _ => Err(untranslatable("tool_choice")),
    }
}

fn read_format(fields: &Fields) -> Result<Format> {
    let Some(format) = fields.get::<Value>("response_format")? else {
        return Ok(Format::Text);
    };
    match format["type"].as_str() {
        Some("text") => Ok(Format::Text),
        Some("json_object") => Ok(Format::Json),
        Some("json_schema") => match format["json_schema"].as_object() {
            Some(spec) if spec.contains_key("schema") => Ok(Format::Schema(spec.clone())),
            _ => Err(field::missing("response_format.json_schema.schema")),
        },
        _ => Err(untranslatable("response_format")),
    }
}

/// Collects the fields that may change the answer, and that the neutral request has no place for.
fn read_other_fields(fields: &Fields) -> Result<Map<String, Value>> {
    let mut others = Map::new();
    for name in fields.names() {
        if TRANSLATED_FIELDS.contains(&name) || IGNORED_FIELDS.contains(&name) {
            continue;
        }
        if let Some(value) = fields.get(name)?
            && !is_default(name, &value)
        {
            others.insert(name.to_owned(), value);
        }
    }
    Ok(others)
}

fn is_default(name: &str, value: &Value) -> bool {
    match name {
        "n" => value.as_f64() == Some(1.0),
        "frequency_penalty" | "presence_penalty" | "top_logprobs" => value.as_f64() == Some(0.0),
        "logprobs" => value == false,
        "logit_bias" => *value == json!({}),
        "modalities" => *value == json!(["text"]),
        "verbosity" => value == "medium",
        _ => false,
    }
}
