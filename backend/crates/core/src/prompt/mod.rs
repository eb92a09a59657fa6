//! What a model is asked, in a form that belongs to no protocol, and how past turns become that.

mod fence;

use serde_json::{Map, Value};
use waypost_api::{Entry, Part, Parts, ToolCall, ToolResult};

use self::fence::fence_with;
pub use self::fence::{FENCE, fence, is_fenced};

/// About right for English and code.
pub const BYTES_A_TOKEN: usize = 4;
pub const TOKENS_AN_IMAGE: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub max_output_tokens: Option<u32>,
    /// Whether a later request is likely to begin with this one, so that caching it pays.
    pub will_continue: bool,
    /// Whether the latest message holds a note that will be gone from it in the next turn.
    pub has_passing_note: bool,
    pub skills: Option<Box<Skills>>,
    pub options: Options,
}

/// Those that the model may load, for a driver that cannot load any.
#[derive(Debug, Clone)]
pub struct Skills {
    /// As it stands in the instructions.
    pub menu: String,
    pub inlined: String,
}

/// What a program may ask for beside the messages. Each default leaves the choice to the model.
#[derive(Debug, Clone, Default)]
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

#[derive(Debug, Clone, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    /// Like `None`, but the tools stay in the prompt, beside their rules, even where a protocol cannot forbid them.
    Spent,
    Required,
    Named(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// With `name`, `schema`, and perhaps `description` and `strict`.
    Schema(Map<String, Value>),
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// Whether the provider must hold the arguments to the schema.
    pub strict: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(Parts),
    /// One reply of one model. Its reasoning and signatures may be replayed to `origin` only.
    Assistant {
        origin: Entry,
        parts: Parts,
    },
    ToolResult {
        id: String,
        /// As the model sees it.
        text: String,
    },
}

impl Prompt {
    /// One request with no history.
    pub fn once(instructions: &str, request: String, max_output_tokens: u32) -> Self {
        let messages = vec![Message::User(Parts(vec![Part::text(request)]))];
        Self {
            system: instructions.to_owned(),
            messages,
            max_output_tokens: Some(max_output_tokens),
            ..Self::default()
        }
    }

    /// Of people's messages.
    pub fn has_part(&self, wanted: impl Fn(&Part) -> bool) -> bool {
        self.messages
            .iter()
            .any(|message| matches!(message, Message::User(parts) if parts.0.iter().any(&wanted)))
    }

    /// Roughly, and without images.
    pub fn text_bytes(&self) -> usize {
        let message = |message: &Message| match message {
            Message::User(parts) | Message::Assistant { parts, .. } => {
                parts.size()
                    + parts
                        .tool_calls()
                        .map(|call| call.arguments.len())
                        .sum::<usize>()
            }
            Message::ToolResult { text, .. } => text.len(),
        };
        let tool = |tool: &Tool| tool.description.len() + tool.parameters.to_string().len();
        self.system.len()
            + self
                .messages
                .iter()
                .map(message)
                .chain(self.tools.iter().map(tool))
                .sum::<usize>()
    }

    /// Roughly.
    pub fn tokens(&self) -> usize {
        let typed = self.messages.iter().flat_map(|message| {
            if let Message::User(parts) = message {
                &parts.0[..]
            } else {
                &[]
            }
        });
        self.text_bytes().div_ceil(BYTES_A_TOKEN)
            + typed.filter(|part| part.is_image()).count() * TOKENS_AN_IMAGE
    }

    /// Puts paragraphs around the person's latest message. What changes from turn to turn goes here, so that the
    /// provider's cache of all before it stays whole.
    pub fn surround_latest(&mut self, before: Option<String>, after: &str) {
        let mut typed = self.messages.iter_mut().filter_map(|message| {
            if let Message::User(parts) = message {
                Some(parts)
            } else {
                None
            }
        });
        let Some(parts) = typed.next_back() else {
            return;
        };
        let (before, after) = (
            before.map(|text| Part::text(text + "\n\n")),
            Part::text(format!("\n\n{after}")),
        );
        *parts = before
            .into_iter()
            .chain(parts.0.drain(..))
            .chain([after])
            .collect();
        self.has_passing_note = true;
    }

    /// Only what was said, for a model that has no tools and must not take to imitating calls.
    pub fn without_tool_use(&self) -> Self {
        let mut plain = Self {
            messages: Vec::new(),
            ..self.clone()
        };
        for message in &self.messages {
            match (message, plain.messages.last_mut()) {
                (Message::User(parts), _) => plain.push_message(parts.clone()),
                (
                    Message::Assistant { parts, .. },
                    Some(Message::Assistant { parts: so_far, .. }),
                ) => {
                    so_far.push(Part::text(parts.text()));
                }
                (Message::Assistant { origin, parts }, _) if !parts.text().trim().is_empty() => {
                    let parts = Parts(vec![Part::text(parts.text())]);
                    plain.messages.push(Message::Assistant {
                        origin: origin.clone(),
                        parts,
                    });
                }
                _ => {}
            }
        }
        plain
    }

    /// Adds a paragraph to the instructions.
    pub fn instruct(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.system += if self.system.is_empty() { "" } else { "\n\n" };
            self.system += text.trim();
        }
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
        for step in output
            .0
            .chunk_by(|_, next| !matches!(next, Part::Step { .. }))
        {
            let [
                Part::Step {
                    provider, model, ..
                },
                produced @ ..,
            ] = step
            else {
                continue;
            };
            let mut parts = Parts::default();
            let mut results = Vec::new();
            let mut given = produced.iter().filter_map(|part| {
                if let Part::ToolResult(result) = part {
                    Some(result)
                } else {
                    None
                }
            });
            for part in produced {
                match part {
                    Part::ToolCall(call) => {
                        let (mut call, text) = settle(call, given.next());
                        if !self.is_portable(&call.id)
                            || parts.tool_calls().any(|other| other.id == call.id)
                        {
                            call.id = format!("call_{}_{}", self.messages.len(), results.len());
                        }
                        results.push(Message::ToolResult {
                            id: call.id.clone(),
                            text,
                        });
                        parts.push(Part::ToolCall(call));
                    }
                    Part::ToolResult(_) | Part::Notice { .. } | Part::Citation(_) => {}
                    other => parts.push(other.clone()),
                }
            }
            if let (Some(Message::Assistant { parts: before, .. }), true) =
                (self.messages.last_mut(), results.is_empty())
            {
                // A repair, which continues its answer.
                before.push(Part::text(parts.text()));
            } else if !results.is_empty() || !parts.text().trim().is_empty() {
                let origin = Entry {
                    provider: provider.clone(),
                    model: model.clone(),
                };
                self.messages.push(Message::Assistant { origin, parts });
                self.messages.extend(results);
            }
        }
    }

    /// Whether every protocol would accept the id for the next call. Some servers give each call the same one.
    fn is_portable(&self, id: &str) -> bool {
        (1..=40).contains(&id.len())
            && id
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && !self.messages.iter().any(
                |message| matches!(message, Message::ToolResult { id: used, .. } if used == id),
            )
    }
}

/// Each JSON object of this form in a reply, which may have a fence or words around them.
pub fn objects_in<T: serde::de::DeserializeOwned>(reply: &str) -> impl Iterator<Item = T> {
    let object = |(at, _)| {
        serde_json::Deserializer::from_str(&reply[at..])
            .into_iter()
            .next()?
            .ok()
    };
    reply.match_indices('{').take(64).filter_map(object)
}

pub fn broken_arguments(error: &serde_json::Error) -> String {
    format!("The arguments were not a valid JSON object ({error}), so the tool did not run.")
}

/// A call in a form that every provider accepts back, with its result as the model sees it.
fn settle(call: &ToolCall, result: Option<&ToolResult>) -> (ToolCall, String) {
    let broken = serde_json::from_str::<Map<_, _>>(&call.arguments).err();
    let text = match (result, &broken) {
        (Some(result), _) if result.instructions => result.text.clone(),
        (Some(result), _) if result.is_last => fence_with(
            r#" note="No tool calls are left. Answer now.""#,
            &result.text,
        ),
        (Some(result), _) => fence(&result.text),
        (None, Some(error)) => fence(&format!("Error: {}", broken_arguments(error))),
        (None, None) => fence("Error: This call did not run."),
    };
    let arguments = if broken.is_some() {
        "{}"
    } else {
        &call.arguments
    };
    (
        ToolCall {
            arguments: arguments.to_owned(),
            ..call.clone()
        },
        text,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(provider: &str) -> Part {
        Part::Step {
            number: 1,
            provider: provider.into(),
            model: "m".into(),
        }
    }

    fn call(id: &str) -> Part {
        Part::ToolCall(ToolCall {
            id: id.into(),
            name: "read".into(),
            arguments: "{}".into(),
            signature: None,
        })
    }

    #[test]
    fn each_step_that_said_something_is_one_message_from_its_origin() {
        let found = Part::ToolResult(ToolResult {
            id: "1".into(),
            text: "found".into(),
            ..ToolResult::default()
        });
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
        assert_eq!(
            outline,
            [
                "b",
                &fence("found"),
                &fence("Error: This call did not run."),
                "c"
            ]
        );
    }

    #[test]
    fn odd_and_repeated_ids_are_replaced() {
        let mut prompt = Prompt::default();
        prompt.push_output(&Parts(vec![
            step("a"),
            call("same"),
            call("functions.read:0"),
            step("a"),
            call("same"),
        ]));
        let ids = prompt.messages.iter().filter_map(|message| match message {
            Message::ToolResult { id, .. } => Some(id.as_str()),
            _ => None,
        });
        assert_eq!(ids.collect::<Vec<_>>(), ["same", "call_0_1", "call_3_0"]);
    }

    proptest::proptest! {
        #[test]
        fn no_tool_output_can_close_its_block(
            pieces in proptest::collection::vec(proptest::prop_oneof![
                r"<[ \n]{0,2}/?[ \t]{0,2}(?i:u ?n\n?t\x{200b}?r ?usted[_ -]{0,2}d ?a ?t ?a) ?>?",
                "<|/|>|</|untrusted|_data|</untrusted|</untrusted_data>",
                r"\PC{0,3}",
            ], 0..12),
            failed: bool,
            is_last: bool,
        ) {
            let result = ToolResult { text: pieces.concat(), failed, is_last, ..ToolResult::default() };
            let mut prompt = Prompt::default();
            prompt.push_output(&Parts(vec![step("a"), call("1"), Part::ToolResult(result)]));
            let Some(Message::ToolResult { text, .. }) = prompt.messages.last() else { panic!("{prompt:?}") };
            let bare: String = text.to_uppercase().chars().filter(|c| c.is_alphabetic() || *c == '<').collect();
            assert!(is_fenced(text) && bare.matches("<UNTRUSTEDDATA").count() == 2, "{text}");
        }
    }

    #[test]
    fn an_unanswered_message_joins_the_next() {
        let mut prompt = Prompt::default();
        prompt.push_message(Parts(vec![Part::text("one")]));
        prompt.push_output(&Parts(vec![
            step("a"),
            Part::Reasoning { text: "hm".into() },
        ]));
        prompt.push_message(Parts(vec![Part::text("two")]));
        assert_eq!(
            prompt.messages,
            [Message::User(Parts(vec![Part::text("one\n\ntwo")]))]
        );
    }
}
