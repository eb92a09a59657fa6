//! A history as alternating messages of blocks, which is the shape that the stricter protocols take.

use serde_json::{Value, json};
use waypost_api::{Driver, Model, Part, ToolCall};
use waypost_core::prompt::{self, Message, Prompt, Tool, ToolChoice};

use super::{Target, given};

pub const USER: &str = "user";
pub const ASSISTANT: &str = "assistant";

pub enum Block<'a> {
    Text(String),
    Image {
        media_type: &'a str,
        base64: &'a str,
    },
    LinkedImage(&'a str),
    Sealed(&'a Value),
    Call(&'a ToolCall),
    Result {
        id: &'a str,
        text: &'a str,
    },
}

/// Each role with its blocks, none of them blank.
///
/// A signature is bound to all that came before it, which holds still only within a turn, so sealed reasoning goes
/// back from the present turn alone, and to its origin. Tool blocks are refused in a request that offers no tools,
/// so there they become text.
pub fn alternating<'a>(
    target: &Target<'_>,
    model: &Model,
    prompt: &'a Prompt,
) -> Vec<(&'static str, Vec<Block<'a>>)> {
    let turn_begins = prompt
        .messages
        .iter()
        .rposition(|message| matches!(message, Message::User(_)));
    let has_tools = offers_tools(target, prompt);
    let block = |part: &'a Part, replays: bool| match part {
        Part::Text { text } if !text.trim().is_empty() => Some(Block::Text(text.clone())),
        Part::Image { media_type, base64 } => Some(Block::Image { media_type, base64 }),
        Part::LinkedImage { url } => Some(Block::LinkedImage(url)),
        Part::SealedReasoning { data } if replays => Some(Block::Sealed(data)),
        Part::ToolCall(call) if has_tools => Some(Block::Call(call)),
        Part::ToolCall(call) => Some(Block::Text(format!(
            "[Called the tool {} with {}]",
            call.name, call.arguments
        ))),
        _ => None,
    };
    let mut messages: Vec<(_, Vec<_>)> = Vec::new();
    for (at, message) in prompt.messages.iter().enumerate() {
        let (role, blocks) = match message {
            Message::User(parts) => (
                USER,
                parts
                    .0
                    .iter()
                    .filter_map(|part| block(part, false))
                    .collect(),
            ),
            Message::Assistant { origin, parts } => {
                let replays = has_tools && Some(at) > turn_begins && target.is(origin, model);
                (
                    ASSISTANT,
                    parts
                        .0
                        .iter()
                        .filter_map(|part| block(part, replays))
                        .collect(),
                )
            }
            Message::ToolResult { id, text } if has_tools => (
                USER,
                vec![Block::Result {
                    id,
                    text: if text.trim().is_empty() {
                        "(empty)"
                    } else {
                        text
                    },
                }],
            ),
            Message::ToolResult { text, .. } => {
                let fenced = if prompt::is_fenced(text) {
                    text.clone()
                } else {
                    prompt::fence(text)
                };
                (
                    USER,
                    vec![Block::Text(format!("[The tool's result]\n{fenced}"))],
                )
            }
        };
        match messages.last_mut() {
            Some((last, so_far)) if *last == role => so_far.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => messages.push((role, blocks)),
        }
    }
    messages
}

/// The messages at whose end the prompt is worth caching: the last, for the next round of tool calls, and the one before
/// a person's message that the next turn will word differently.
pub fn cache_points(prompt: &Prompt, messages: &[(&str, Vec<Block<'_>>)]) -> Vec<usize> {
    let is_typed = |blocks: &[Block<'_>]| {
        blocks
            .iter()
            .any(|block| !matches!(block, Block::Result { .. }))
    };
    let typed = messages
        .iter()
        .rposition(|(role, blocks)| *role == USER && is_typed(blocks));
    let ends = [
        typed.filter(|_| prompt.has_passing_note),
        Some(messages.len()),
    ];
    ends.into_iter()
        .filter_map(|end| end?.checked_sub(1))
        .collect()
}

/// Bedrock cannot be told to call none, so there none is offered.
pub fn offers_tools(target: &Target<'_>, prompt: &Prompt) -> bool {
    let withheld =
        prompt.options.tool_choice == ToolChoice::None && target.provider.driver == Driver::Bedrock;
    !prompt.tools.is_empty() && !withheld
}

/// A prompt holds only calls whose arguments are a JSON object.
pub fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}

/// A tool's name and whatever else it has, with its schema in the field that the protocol takes that in.
pub fn tool(tool: &Tool, schema: (&'static str, Value)) -> Value {
    let description = Some(&tool.description).filter(|description| !description.is_empty());
    given([
        ("name", json!(tool.name)),
        ("description", json!(description)),
        ("strict", json!(tool.strict.then_some(true))),
        schema,
    ])
}
