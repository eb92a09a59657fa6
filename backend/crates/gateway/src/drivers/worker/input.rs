//! A prompt as the program takes it: instructions, tools, and the whole chat as one message. Pure.

use serde_json::{Value, json};
use waypost_api::{BuiltInTool, Model, Part};
use waypost_core::prompt::{Format, Prompt, Tool, ToolChoice};

use crate::drivers::Target;
use crate::drivers::blocks::{self, Block, USER};

/// The program looks for `/command` and `@file` in a message's last block, so that is always this one.
const CLOSING: &str = "(Reply to the last message above.)";

pub struct Input {
    pub model: String,
    pub system: String,
    pub tools: Vec<Tool>,
    pub max_output_tokens: Option<u32>,
    /// For its standard input.
    pub line: String,
}

impl Input {
    pub fn new(target: &Target<'_>, model: &Model, prompt: &Prompt) -> Self {
        let (mut system, mut tools) = (prompt.system.clone(), prompt.tools.clone());
        // A loaded skill is the one result that is not fenced, so the worker gets its skills at the start.
        if let Some(skills) = &prompt.skills {
            system = system.replace(&skills.menu, &skills.inlined);
            tools.retain(|tool| tool.name != BuiltInTool::LoadSkill.as_str());
        }
        tools.retain(|_| prompt.options.tool_choice == ToolChoice::Auto);
        if system.trim().is_empty() {
            // Or the program would use its own, which are for writing code.
            system = "You are a helpful assistant.".to_owned();
        }

        let history = Prompt {
            messages: prompt.messages.clone(),
            ..Prompt::default()
        };
        let messages = blocks::alternating(target, model, &history);
        let (text, has_history) = (
            |text: &str| json!({"type": "text", "text": text}),
            messages.len() > 1,
        );
        let mut content: Vec<Value> = Vec::new();
        for (role, blocks) in messages {
            content.extend(has_history.then(|| {
                text(if role == USER {
                    "[Message to you]"
                } else {
                    "[Your reply]"
                })
            }));
            content.extend(blocks.into_iter().filter_map(|block| match block {
                Block::Text(said) => Some(text(&said)),
                Block::Image { media_type, base64 } => Some(
                    json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}}),
                ),
                _ => None,
            }));
        }
        content.push(text(CLOSING));
        let message = json!({"type": "user", "message": {"role": "user", "content": content}, "parent_tool_use_id": null, "client_composed": true});
        Self {
            model: model.id.clone(),
            system,
            tools,
            max_output_tokens: prompt.max_output_tokens,
            line: format!("{message}\n"),
        }
    }
}

/// The program has no way to set sampling, which is left out without a refusal: nearly every client sends it.
pub fn untranslatable(prompt: &Prompt) -> Option<&'static str> {
    let options = &prompt.options;
    let lacking = [
        ("stop", !options.stop.is_empty()),
        ("response_format", options.format != Format::Text),
        ("reasoning_effort", options.effort.is_some()),
        (
            "tool_choice",
            matches!(
                options.tool_choice,
                ToolChoice::Required | ToolChoice::Named(_)
            ),
        ),
        (
            "messages",
            prompt.has_part(|part| matches!(part, Part::LinkedImage { .. })),
        ),
    ];
    lacking
        .into_iter()
        .find_map(|(field, is_needed)| is_needed.then_some(field))
}
