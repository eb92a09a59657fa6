//! Joins the pieces of tool calls, from servers that leave out the index, the id, or both.

use serde_json::Value;
use uuid::Uuid;
use waypost_api::ToolCall;

#[derive(Default)]
pub struct Calls(Vec<(Option<u64>, ToolCall)>);

/// Some of one call. Any field may be null.
pub struct Piece<'a> {
    pub index: Option<u64>,
    pub id: &'a Value,
    pub name: &'a Value,
    pub arguments: &'a Value,
    pub signature: &'a Value,
}

impl<'a> Piece<'a> {
    pub fn whole(id: &'a Value, name: &'a Value, arguments: &'a Value) -> Self {
        Self {
            index: None,
            id,
            name,
            arguments,
            signature: &Value::Null,
        }
    }

    pub fn more(index: Option<u64>, arguments: &'a Value) -> Self {
        Self {
            index,
            ..Self::whole(&Value::Null, &Value::Null, arguments)
        }
    }

    /// From an item of a chat completion's `tool_calls`.
    pub fn of_chunk(piece: &'a Value) -> Self {
        let whole = Self::whole(
            &piece["id"],
            &piece["function"]["name"],
            &piece["function"]["arguments"],
        );
        Self {
            index: piece["index"].as_u64(),
            signature: &piece["extra_content"],
            ..whole
        }
    }
}

impl Calls {
    /// Gives the number of bytes that the piece added.
    pub fn feed(&mut self, piece: Piece<'_>) -> usize {
        self.place(piece).1
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Gives which call the piece belongs to, and the number of bytes that it added.
    pub fn place(&mut self, piece: Piece<'_>) -> (usize, usize) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (index, id, name) = (piece.index, text(piece.id), text(piece.name));
        let arguments = if piece.arguments.is_object() {
            piece.arguments.to_string()
        } else {
            text(piece.arguments)
        };
        let added = name.len() + arguments.len();
        let continues = |(its_index, call): &(Option<u64>, ToolCall)| match (
            id.is_empty() || call.id.is_empty(),
            index,
        ) {
            (false, _) => call.id == id && (index.is_none() || index == *its_index),
            (true, Some(_)) => index == *its_index,
            (true, None) => name.is_empty() || call.name.is_empty(),
        };
        let at = self.0.iter().rposition(continues).unwrap_or_else(|| {
            self.0.push((index, ToolCall::default()));
            self.0.len() - 1
        });
        let call = &mut self.0[at].1;
        for (kept, sent) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                *kept = sent;
            }
        }
        call.arguments.push_str(&arguments);
        call.signature = Some(piece.signature)
            .filter(|extra| !extra.is_null())
            .cloned()
            .or(call.signature.take());
        (at, added)
    }

    pub fn finish(&mut self) -> impl Iterator<Item = ToolCall> {
        self.0
            .drain(..)
            .filter(|(_, call)| !call.name.is_empty())
            .map(|(_, mut call)| {
                if call.id.is_empty() {
                    call.id = new_id();
                }
                if call.arguments.trim().is_empty() {
                    call.arguments = "{}".to_owned();
                }
                call
            })
    }
}

pub fn new_id() -> String {
    format!("call_{}", Uuid::now_v7().simple())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn joined(pieces: &[(Option<u64>, Option<&str>, &str, &str)]) -> Vec<ToolCall> {
        let mut calls = Calls::default();
        for (index, id, name, arguments) in pieces {
            calls.feed(Piece::of_chunk(
                &json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}),
            ));
        }
        calls.finish().collect()
    }

    #[test]
    fn pieces_make_one_whole_call_however_they_are_labelled() {
        for (index, first_id, later_id) in [
            (Some(0), Some("c"), None),
            (None, Some("c"), Some("")),
            (None, None, None),
            (Some(3), Some("c"), Some("c")),
        ] {
            let calls = joined(&[
                (index, first_id, "read", "{\"a\""),
                (index, later_id, "", ":1}"),
            ]);
            let [call] = calls.as_slice() else {
                panic!("{calls:?}")
            };
            assert_eq!(
                (call.name.as_str(), call.arguments.as_str()),
                ("read", "{\"a\":1}")
            );
            assert!(call.id.starts_with(first_id.unwrap_or("call_")));
        }
    }

    #[test]
    fn separate_calls_stay_separate() {
        let interleaved = joined(&[
            (Some(0), None, "a", "{"),
            (Some(1), None, "b", ""),
            (Some(0), None, "", "}"),
        ]);
        let same_index = joined(&[
            (Some(0), Some("1"), "a", "{}"),
            (Some(0), Some("2"), "b", "{}"),
        ]);
        let unlabelled = joined(&[(None, None, "a", "{}"), (None, None, "b", "{}")]);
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
