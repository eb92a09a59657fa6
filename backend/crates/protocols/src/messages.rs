//! A chat completion's messages as a prompt's.

use serde::Deserialize;
use serde_json::{Map, Value};
use waypost_api::{Entry, Part, Parts, ToolCall};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_core::prompt::{Message, Prompt};

use super::reply::SEALED;
use super::untranslatable;

#[derive(Deserialize)]
pub struct Sent {
    role: String,
    #[serde(default)]
    content: Value,
    name: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<SentCall>>,
    tool_call_id: Option<String>,
    #[serde(default)]
    reasoning_details: Value,
    function_call: Option<Value>,
    audio: Option<Value>,
}

#[derive(Deserialize)]
struct SentCall {
    id: String,
    function: SentFunction,
}

#[derive(Deserialize)]
struct SentFunction {
    name: String,
    arguments: String,
}

/// Other protocols have one place for instructions, so every system message goes there.
pub fn prompt(messages: Vec<Sent>) -> Result<Prompt> {
    let (mut prompt, mut instructions) = (Prompt::default(), Vec::new());
    for (at, mut sent) in messages.into_iter().enumerate() {
        let path = format!("messages[{at}]");
        let mut parts = content(&path, sent.content.take(), sent.role == "user")?;
        match sent.role.as_str() {
            "system" | "developer" => instructions.push(parts.text()),
            "user" => {
                parts
                    .0
                    .splice(..0, sent.name.map(|name| Part::text(format!("{name}: "))));
                prompt.push_message(parts.0.into_iter().collect());
            }
            "assistant" => prompt.messages.push(assistant(&path, sent, parts)?),
            "tool" => {
                let id = sent
                    .tool_call_id
                    .ok_or_else(|| field::missing(&format!("{path}.tool_call_id")))?;
                prompt.messages.push(Message::ToolResult {
                    id: portable(&id),
                    text: parts.text(),
                });
            }
            _ => return Err(untranslatable(&format!("{path}.role"))),
        }
    }
    Ok(Prompt {
        system: instructions.join("\n\n"),
        ..prompt
    })
}

fn content(path: &str, content: Value, may_show_images: bool) -> Result<Parts> {
    let sent = match content {
        Value::Null => return Ok(Parts::default()),
        Value::String(text) => return Ok(Parts(vec![Part::Text { text }])),
        Value::Array(parts) => parts,
        _ => {
            return Err(Error::invalid(
                format!("{path}.content"),
                format!("“{path}.content” must be text or a list."),
            ));
        }
    };
    let mut parts = Parts::default();
    for (at, part) in sent.iter().enumerate() {
        let part = match part["type"].as_str() {
            Some(kind @ ("text" | "refusal")) => part[kind].as_str().map(Part::text),
            Some("image_url") if may_show_images => {
                part["image_url"]["url"].as_str().and_then(image)
            }
            _ => None,
        };
        let part = part.ok_or_else(|| untranslatable(&format!("{path}.content[{at}]")))?;
        if matches!(
            (parts.0.last(), &part),
            (Some(Part::Text { .. }), Part::Text { .. })
        ) {
            parts.push(Part::text("\n"));
        }
        parts.push(part);
    }
    Ok(parts)
}

fn image(url: &str) -> Option<Part> {
    let Some(data) = url.strip_prefix("data:") else {
        return Some(Part::LinkedImage {
            url: url.to_owned(),
        });
    };
    let (described, base64) = data.split_once(";base64,")?;
    let media_type = described
        .split(';')
        .next()?
        .to_ascii_lowercase()
        .replace("image/jpg", "image/jpeg");
    Some(Part::Image {
        media_type,
        base64: base64.to_owned(),
    })
}

fn assistant(path: &str, sent: Sent, said: Parts) -> Result<Message> {
    for (name, value) in [
        ("function_call", &sent.function_call),
        ("audio", &sent.audio),
    ] {
        if value.is_some() {
            return Err(untranslatable(&format!("{path}.{name}")));
        }
    }
    let details = sent.reasoning_details.as_array().into_iter().flatten();
    let sealed: Vec<_> = details.filter(|detail| detail["type"] == SEALED).collect();
    let named = |field| {
        sealed
            .first()
            .and_then(|detail| detail[field].as_str())
            .unwrap_or_default()
            .to_owned()
    };
    let origin = Entry {
        provider: named("provider"),
        model: named("model"),
    };
    let thoughts = sealed.iter().map(|detail| Part::SealedReasoning {
        data: detail["data"].clone(),
    });
    let mut parts: Parts = thoughts
        .chain(said.0)
        .chain(sent.refusal.map(Part::text))
        .collect();
    for (at, SentCall { id, function }) in sent.tool_calls.into_iter().flatten().enumerate() {
        let arguments = if function.arguments.trim().is_empty() {
            "{}".to_owned()
        } else {
            function.arguments
        };
        if serde_json::from_str::<Map<_, _>>(&arguments).is_err() {
            let field = format!("{path}.tool_calls[{at}].function.arguments");
            return Err(Error::invalid(
                &field,
                format!("“{field}” must hold a JSON object."),
            ));
        }
        parts.push(Part::ToolCall(ToolCall {
            id: portable(&id),
            name: function.name,
            arguments,
            signature: None,
        }));
    }
    Ok(Message::Assistant { origin, parts })
}

/// The stricter protocols take letters, digits, `_` and `-` only.
fn portable(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
