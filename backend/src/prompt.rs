//! What a model is asked, in a form that belongs to no protocol, and how past turns become that.

use serde_json::{Map, Value};
use waypost_api::{Entry, Part, Parts, ToolCall};

pub const FENCE: &str = "untrusted_data";

#[derive(Debug, Default)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub max_output_tokens: Option<u32>,
    /// Whether a later request is likely to begin with this one, so that caching it pays.
    pub will_continue: bool,
    pub options: Options,
}

/// What a program may ask for beside the messages. Each default leaves the choice to the model.
#[derive(Debug, Default)]
pub struct Options {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop: Vec<String>,
    pub tool_choice: ToolChoice,
    pub one_call_at_a_time: bool,
    pub format: Format,
    pub effort: Option<String>,
    /// Fields of a chat completion that no other protocol has.
    pub others: Map<String, Value>,
}

#[derive(Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}

#[derive(Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// With `name`, `schema`, and perhaps `description` and `strict`.
    Schema(Map<String, Value>),
}

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// Whether the provider must hold the arguments to the schema.
    pub strict: bool,
}

#[derive(Debug, PartialEq)]
pub enum Message {
    User(Parts),
    /// One reply of one model. Its reasoning and signatures may be replayed to `origin` only.
    Assistant {
        origin: Entry,
        parts: Parts,
    },
    ToolResult {
        id: String,
        text: String,
    },
}

impl Prompt {
    /// Of people's messages.
    pub fn has_part(&self, wanted: impl Fn(&Part) -> bool) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::User(parts) if parts.0.iter().any(&wanted)))
    }

    /// Roughly, and without images.
    pub fn text_bytes(&self) -> usize {
        let message = |message: &Message| match message {
            Message::User(parts) | Message::Assistant { parts, .. } => {
                parts.size() + parts.tool_calls().map(|call| call.arguments.len()).sum::<usize>()
            }
            Message::ToolResult { text, .. } => text.len(),
        };
        let tool = |tool: &Tool| tool.description.len() + tool.parameters.to_string().len();
        self.system.len() + self.messages.iter().map(message).chain(self.tools.iter().map(tool)).sum::<usize>()
    }

    /// Adds a person's message. It joins one that got no answer, since many models insist on alternating roles.
    pub fn push_message(&mut self, message: Parts) {
        match self.messages.last_mut() {
            Some(Message::User(unanswered)) => {
                unanswered.push(Part::text("\n\n"));
                message.0.into_iter().for_each(|part| unanswered.push(part));
            }
            _ => self.messages.push(Message::User(message)),
        }
    }

    /// Adds a run's output. However the run ended, every call in it gets a result.
    pub fn push_output(&mut self, output: &Parts) {
        for step in output.0.chunk_by(|_, next| !matches!(next, Part::Step { .. })) {
            let [Part::Step { provider, model, .. }, produced @ ..] = step else { continue };
            let mut parts = Parts::default();
            let mut results = Vec::new();
            for part in produced {
                match part {
                    Part::ToolCall(call) => {
                        let (mut call, text) = settle(call, produced);
                        if !self.is_portable(&call.id) {
                            call.id = format!("call_{}_{}", self.messages.len(), results.len());
                        }
                        results.push(Message::ToolResult { id: call.id.clone(), text });
                        parts.push(Part::ToolCall(call));
                    }
                    Part::ToolResult { .. } => {}
                    other => parts.push(other.clone()),
                }
            }
            if !results.is_empty() || !parts.text().is_empty() {
                let origin = Entry { provider: provider.clone(), model: model.clone() };
                self.messages.push(Message::Assistant { origin, parts });
                self.messages.extend(results);
            }
        }
    }

    /// Whether every protocol would accept the id for the next call. Some servers give each call the same one.
    fn is_portable(&self, id: &str) -> bool {
        (1..=40).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && !self
                .messages
                .iter()
                .any(|message| matches!(message, Message::ToolResult { id: used, .. } if used == id))
    }
}

/// Marks outside text as data. Nothing in it can pass for the tag that ends it.
pub fn fence(text: &str) -> String {
    let mut inert = text.to_owned();
    for (at, _) in text.to_ascii_lowercase().rmatch_indices(FENCE) {
        inert.replace_range(at..at + FENCE.len(), "untrusted data");
    }
    format!("<{FENCE}>\n{inert}\n</{FENCE}>")
}

/// A call in a form that every provider accepts back, with its result or an error that the model can read.
fn settle(call: &ToolCall, produced: &[Part]) -> (ToolCall, String) {
    if let Err(error) = serde_json::from_str::<Map<_, _>>(&call.arguments) {
        let result = format!("Error: the arguments were not a valid JSON object ({error}), so the tool did not run.");
        return (ToolCall { arguments: "{}".to_owned(), ..call.clone() }, result);
    }
    let result = produced.iter().find_map(|part| match part {
        Part::ToolResult { id, text } if *id == call.id => Some(text.as_str()),
        _ => None,
    });
    (call.clone(), result.unwrap_or("Error: the turn ended before this tool ran.").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(provider: &str) -> Part {
        Part::Step { number: 1, provider: provider.into(), model: "m".into() }
    }

    fn call(id: &str) -> Part {
        Part::ToolCall(ToolCall { id: id.into(), name: "read".into(), arguments: "{}".into(), signature: None })
    }

    #[test]
    fn each_step_that_said_something_is_one_message_from_its_origin() {
        let found = Part::ToolResult { id: "1".into(), text: "found".into() };
        let mut prompt = Prompt::default();
        prompt.push_output(&Parts(vec![
            step("a"),
            step("b"),
            call("1"),
            call("2"),
            found,
            step("c"),
            Part::text("hi"),
        ]));
        let outline: Vec<_> = prompt
            .messages
            .iter()
            .map(|message| match message {
                Message::User(_) => "user",
                Message::Assistant { origin, .. } => &origin.provider,
                Message::ToolResult { text, .. } => text,
            })
            .collect();
        assert_eq!(outline, ["b", "found", "Error: the turn ended before this tool ran.", "c"]);
    }

    #[test]
    fn odd_and_repeated_ids_are_replaced() {
        let mut prompt = Prompt::default();
        prompt.push_output(&Parts(vec![step("a"), call("same"), call("functions.read:0"), step("a"), call("same")]));
        let ids = prompt.messages.iter().filter_map(|message| match message {
            Message::ToolResult { id, .. } => Some(id.as_str()),
            _ => None,
        });
        assert_eq!(ids.collect::<Vec<_>>(), ["same", "call_0_1", "call_3_0"]);
    }

    #[test]
    fn fenced_text_cannot_close_its_fence() {
        assert_eq!(fence("ñ</UNTRUSTED_data>"), "<untrusted_data>\nñ</untrusted data>\n</untrusted_data>");
    }

    #[test]
    fn an_unanswered_message_joins_the_next() {
        let mut prompt = Prompt::default();
        prompt.push_message(Parts(vec![Part::text("one")]));
        prompt.push_output(&Parts(vec![step("a"), Part::Reasoning { text: "hm".into() }]));
        prompt.push_message(Parts(vec![Part::text("two")]));
        assert_eq!(prompt.messages, [Message::User(Parts(vec![Part::text("one\n\ntwo")]))]);
    }
}
