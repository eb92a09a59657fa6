//! Joins the fragments of streamed tool calls, even from servers that leave out the index, the id,
//! or both.

use serde_json::Value;
use uuid::Uuid;
use waypost_api::ToolCall;

use crate::json::str_or_empty;

/// A piece of one tool call. A text that the piece does not bring is empty, and a value is null.
pub(crate) struct CallFragment<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    /// This is more of the arguments' text or, from some servers, the whole object.
    pub arguments: &'a Value,
    pub signature: &'a Value,
}

impl<'a> CallFragment<'a> {
    /// Makes the fragment that begins a call.
    pub fn start(index: Option<u64>, id: &'a Value, name: &'a Value) -> Self {
        Self {
            id: str_or_empty(id),
            name: str_or_empty(name),
            ..Self::arguments(index, &Value::Null)
        }
    }

    /// Makes a fragment that only continues a call's arguments.
    pub fn arguments(index: Option<u64>, arguments: &'a Value) -> Self {
        Self {
            index,
            id: "",
            name: "",
            arguments,
            signature: &Value::Null,
        }
    }

    /// Reads an item of a chat completion's `tool_calls`.
    pub fn from_chat_delta(item: &'a Value) -> Self {
        Self {
            index: item["index"].as_u64(),
            id: str_or_empty(&item["id"]),
            name: str_or_empty(&item["function"]["name"]),
            arguments: &item["function"]["arguments"],
            signature: &item["extra_content"],
        }
    }

    fn continues(&self, partial: &PartialCall) -> bool {
        let both_have_ids = !self.id.is_empty() && !partial.call.id.is_empty();
        if both_have_ids && self.id != partial.call.id {
            return false;
        }
        if self.index.is_some() {
            return self.index == partial.index;
        }
        // With no id or index to go by, only a second name begins another call.
        both_have_ids || self.name.is_empty() || partial.call.name.is_empty()
    }
}

/// The tool calls of one reply, as far as they have come.
#[derive(Default)]
pub(crate) struct ToolCalls(Vec<PartialCall>);

struct PartialCall {
    /// The index that the server gave with the call's first fragment.
    index: Option<u64>,
    call: ToolCall,
}

/// Says where a fragment went.
pub(crate) struct Placement {
    /// The position of its call among the reply's calls.
    pub position: usize,
    pub began_call: bool,
    pub added_bytes: usize,
}

impl ToolCalls {
    /// Adds a fragment to the latest call that it can continue, or else begins a call with it.
    pub fn add(&mut self, fragment: CallFragment<'_>) -> Placement {
        let continued = self.0.iter().rposition(|call| fragment.continues(call));
        let position = continued.unwrap_or(self.0.len());
        if continued.is_none() {
            self.0.push(PartialCall {
                index: fragment.index,
                call: ToolCall::default(),
            });
        }

        let call = &mut self.0[position].call;
        if call.id.is_empty() {
            call.id = fragment.id.to_owned();
        }
        if call.name.is_empty() {
            call.name = fragment.name.to_owned();
        }
        if !fragment.signature.is_null() {
            call.signature = Some(fragment.signature.clone());
        }
        let arguments = if fragment.arguments.is_object() {
            &fragment.arguments.to_string()
        } else {
            str_or_empty(fragment.arguments)
        };
        call.arguments.push_str(arguments);

        Placement {
            position,
            began_call: continued.is_none(),
            added_bytes: fragment.name.len() + arguments.len(),
        }
    }

    pub fn has_named_call(&self) -> bool {
        self.0.iter().any(|partial| !partial.call.name.is_empty())
    }

    /// Takes the calls, each with an id and with arguments. A call that never got a name is
    /// dropped.
    pub fn take_all(&mut self) -> impl Iterator<Item = ToolCall> {
        self.0
            .drain(..)
            .filter(|partial| !partial.call.name.is_empty())
            .map(|partial| with_defaults(partial.call))
    }
}

fn with_defaults(mut call: ToolCall) -> ToolCall {
    if call.id.is_empty() {
        call.id = new_call_id();
    }
    if call.arguments.trim().is_empty() {
        call.arguments = "{}".to_owned();
    }
    call
}

pub(crate) fn new_call_id() -> String {
    format!("call_{}", Uuid::now_v7().simple())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fragment(index: Option<u64>, id: Option<&str>, name: &str, arguments: &str) -> Value {
        json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
    }

    fn join(fragments: &[Value]) -> Vec<ToolCall> {
        let mut calls = ToolCalls::default();
        for fragment in fragments {
            calls.add(CallFragment::from_chat_delta(fragment));
        }
        calls.take_all().collect()
    }

    #[test]
    fn fragments_make_one_whole_call_however_they_are_labelled() {
        for (index, first_id, later_id) in [
            (Some(0), Some("c"), None),
            (None, Some("c"), Some("")),
            (None, None, None),
            (Some(3), Some("c"), Some("c")),
        ] {
            let calls = join(&[
                fragment(index, first_id, "read", "{\"a\""),
                fragment(index, later_id, "", ":1}"),
            ]);
            assert_eq!(calls.len(), 1, "{calls:?}");
            assert_eq!(calls[0].name, "read");
            assert_eq!(calls[0].arguments, "{\"a\":1}");
            assert!(calls[0].id.starts_with(first_id.unwrap_or("call_")));
        }
    }

    #[test]
    fn separate_calls_stay_separate() {
        let interleaved = join(&[
            fragment(Some(0), None, "a", "{"),
            fragment(Some(1), None, "b", ""),
            fragment(Some(0), None, "", "}"),
        ]);
        let same_index = join(&[
            fragment(Some(0), Some("1"), "a", "{}"),
            fragment(Some(0), Some("2"), "b", "{}"),
        ]);
        let unlabelled = join(&[
            fragment(None, None, "a", "{}"),
            fragment(None, None, "b", "{}"),
        ]);
        for calls in [interleaved, same_index, unlabelled] {
            let outline: Vec<_> = calls
                .iter()
                .map(|call| format!("{}{}", call.name, call.arguments))
                .collect();
            assert_eq!(outline, ["a{}", "b{}"]);
            assert_ne!(calls[0].id, calls[1].id);
        }
    }
}
