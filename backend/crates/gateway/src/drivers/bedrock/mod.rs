//! AWS Bedrock's Converse protocol, with an API key or SigV4.

mod decode;
mod frames;
mod sign;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use waypost_api::{Model, Part};
use waypost_core::prompt::{Format, Options, Prompt, Tool, ToolChoice};

pub use self::decode::Events;
pub use self::frames::events;
pub use self::sign::region;
use super::blocks::{self, Block};
use super::{Fault, Target, anthropic, given, openai, output_limit, set};

/// An id holds `:`, and an ARN `/` too.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn request(
    http: &Client,
    target: &Target<'_>,
    model: &Model,
    body: &Value,
) -> Result<RequestBuilder, Fault> {
    let path = target
        .provider
        .driver
        .chat_path()
        .replace("{id}", &utf8_percent_encode(&model.id, ENCODED).to_string());
    let body = body.to_string();
    let request = match target.keys.access_key_id {
        None => openai::endpoint(http, target, Method::POST, &path),
        Some(_) => {
            let url = format!("{}/{path}", target.provider.base_url);
            http.post(&url).headers(sign::headers(target, &url, &body)?)
        }
    };
    Ok(request.header(CONTENT_TYPE, "application/json").body(body))
}

pub fn body(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Value {
    let accepts_cache = target.quirks.is_some_and(|quirks| {
        quirks
            .cache_point_models
            .iter()
            .any(|part| model.id.contains(part))
    });
    let cache_point =
        (prompt.will_continue && accepts_cache).then(|| json!({"cachePoint": {"type": "default"}}));
    let messages = blocks::alternating(target, model, prompt);
    let cached = blocks::cache_points(prompt, &messages);
    let mut messages: Vec<_> = messages
        .into_iter()
        .map(
            |(role, blocks)| json!({"role": role, "content": blocks.into_iter().filter_map(block).collect::<Vec<_>>()}),
        )
        .collect();
    for at in cached {
        messages[at]["content"]
            .as_array_mut()
            .into_iter()
            .for_each(|blocks| blocks.extend(cache_point.clone()));
    }
    let mut body = json!({"messages": messages});
    if !prompt.system.is_empty() {
        body["system"] = [json!({"text": prompt.system})]
            .into_iter()
            .chain(cache_point)
            .collect();
    }
    let Options {
        temperature,
        top_p,
        stop,
        tool_choice,
        format,
        effort,
        ..
    } = &prompt.options;
    if blocks::offers_tools(target, prompt) {
        let spec = |tool: &Tool| json!({"toolSpec": blocks::tool(tool, ("inputSchema", json!({"json": tool.parameters})))});
        let choice = match tool_choice {
            ToolChoice::Auto | ToolChoice::None | ToolChoice::Spent => Value::Null,
            ToolChoice::Required => json!({"any": {}}),
            ToolChoice::Named(name) => json!({"tool": {"name": name}}),
        };
        body["toolConfig"] = given([
            ("tools", prompt.tools.iter().map(spec).collect()),
            ("toolChoice", choice),
        ]);
    }
    let inference = [
        ("maxTokens", json!(output_limit(model, prompt))),
        ("temperature", json!(temperature)),
        ("topP", json!(top_p)),
        ("stopSequences", json!(stop)),
    ];
    let format = match format {
        Format::Schema(described) => {
            let schema = given([
                ("schema", described["schema"].to_string().into()),
                ("name", json!(described.get("name"))),
            ]);
            json!({"type": "json_schema", "structure": {"jsonSchema": schema}})
        }
        Format::Text | Format::Json => Value::Null,
    };
    let output = given([("textFormat", format), ("effort", json!(effort))]);
    set(
        &mut body,
        [
            ("inferenceConfig", given(inference)),
            ("outputConfig", output),
        ],
    );
    body
}

/// It lacks what Anthropic's protocol lacks, and fetches no image.
pub fn untranslatable(prompt: &Prompt) -> Option<&'static str> {
    if prompt.has_part(|part| matches!(part, Part::LinkedImage { .. })) {
        return Some("image_url");
    }
    anthropic::untranslatable(prompt).or(prompt
        .options
        .one_call_at_a_time
        .then_some("parallel_tool_calls"))
}

fn block(block: Block<'_>) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({"text": text}),
        Block::Image { media_type, base64 } => {
            json!({"image": {"format": media_type.trim_start_matches("image/"), "source": {"bytes": base64}}})
        }
        Block::LinkedImage(_) => return None,
        Block::Sealed(data) => Some(data)
            .filter(|data| data.get("reasoningContent").is_some())?
            .clone(),
        Block::Call(call) => {
            json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": blocks::arguments(call)}})
        }
        Block::Result { id, text } => {
            json!({"toolResult": {"toolUseId": id, "content": [{"text": text}]}})
        }
    })
}
