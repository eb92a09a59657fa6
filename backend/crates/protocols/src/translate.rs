//! A chat completion's fields as a prompt that belongs to no protocol. Nothing that could change the answer is dropped.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_core::prompt::{Format, Options, Prompt, Tool, ToolChoice};

use super::{Fields, messages};

const TRANSLATED: [&str; 14] = [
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

/// These are about billing, caching, speed or logging.
const WITHOUT_EFFECT: [&str; 9] = [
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

pub fn prompt(fields: &Fields) -> Result<Prompt> {
    let mut prompt = messages::prompt(fields.require("messages")?)?;
    let tools = fields.get::<Vec<OfferedTool>>("tools")?.unwrap_or_default();
    prompt.tools = tools
        .into_iter()
        .enumerate()
        .map(|(at, tool)| tool.function(at))
        .collect::<Result<_>>()?;
    let asks_for_caching = fields
        .raw("messages")
        .is_some_and(|sent| String::from_utf8_lossy(sent).contains(r#""cache_control""#));
    prompt.will_continue =
        asks_for_caching || !prompt.tools.is_empty() || prompt.messages.len() > 1;
    prompt.max_output_tokens = fields
        .get("max_completion_tokens")?
        .or(fields.get("max_tokens")?);

    // Some models refuse a sampling setting even at its default, which many clients always send.
    let unless_one = |name| Ok::<_, Error>(fields.get::<f64>(name)?.filter(|value| *value != 1.0));
    prompt.options = Options {
        temperature: unless_one("temperature")?,
        top_p: unless_one("top_p")?,
        stop: match fields.get("stop")? {
            Some(Value::String(one)) => vec![one],
            _ => fields.get("stop")?.unwrap_or_default(),
        },
        tool_choice: tool_choice(fields.get("tool_choice")?, &prompt.tools)?,
        one_call_at_a_time: fields.get("parallel_tool_calls")? == Some(false)
            && !prompt.tools.is_empty(),
        format: format(fields.get("response_format")?)?,
        effort: fields.get("reasoning_effort")?,
        others: Map::new(),
    };
    for name in fields
        .names()
        .filter(|name| !TRANSLATED.contains(name) && !WITHOUT_EFFECT.contains(name))
    {
        if let Some(value) = fields.get(name)?.filter(|value| !is_default(name, value)) {
            prompt.options.others.insert(name.to_owned(), value);
        }
    }
    Ok(prompt)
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

impl OfferedTool {
    fn function(self, at: usize) -> Result<Tool> {
        let function = self
            .function
            .ok_or_else(|| super::untranslatable(&format!("tools[{at}]")))?;
        let parameters = function.parameters.filter(|schema| !schema.is_empty());
        Ok(Tool {
            name: function.name,
            description: function.description.unwrap_or_default(),
            parameters: parameters.map_or_else(
                || json!({"type": "object", "properties": {}}),
                Value::Object,
            ),
            strict: function.strict.unwrap_or(false),
        })
    }
}

fn tool_choice(sent: Option<Value>, tools: &[Tool]) -> Result<ToolChoice> {
    let Some(sent) = sent else {
        return Ok(ToolChoice::Auto);
    };
    let lacking = || {
        Error::invalid(
            "tool_choice",
            "“tool_choice” asks for a tool that is not in “tools”.",
        )
    };
    match (sent.as_str(), sent["function"]["name"].as_str()) {
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(if tools.is_empty() {
            ToolChoice::Auto
        } else {
            ToolChoice::None
        }),
        (Some("required"), _) => tools
            .first()
            .map(|_| ToolChoice::Required)
            .ok_or_else(lacking),
        (_, Some(name)) => tools
            .iter()
            .find(|tool| tool.name == name)
            .map(|_| ToolChoice::Named(name.to_owned()))
            .ok_or_else(lacking),
        _ => Err(super::untranslatable("tool_choice")),
    }
}

fn format(sent: Option<Value>) -> Result<Format> {
    let Some(sent) = sent else {
        return Ok(Format::Text);
    };
    match sent["type"].as_str() {
        Some("text") => Ok(Format::Text),
        Some("json_object") => Ok(Format::Json),
        Some("json_schema") => {
            let described = sent["json_schema"]
                .as_object()
                .filter(|described| described.contains_key("schema"));
            described
                .cloned()
                .map(Format::Schema)
                .ok_or_else(|| field::missing("response_format.json_schema.schema"))
        }
        _ => Err(super::untranslatable("response_format")),
    }
}
