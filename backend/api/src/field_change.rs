//! Defines a change to one field, and reduces it to the part that a person needs to see.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// This much of what two long texts share is shown on each side of their difference.
const CONTEXT_CHARS: usize = 40;

/// The value of one field before and after a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct FieldChange {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

impl FieldChange {
    /// Splits the change into only what differs. For a list of models that may be one price, and
    /// for a long text it is the part between the common beginning and end.
    pub fn narrowed(self) -> Vec<Self> {
        if let Value::String(before) = &self.before
            && let Value::String(after) = &self.after
        {
            let [before, after] = without_common_ends(before, after).map(Value::String);
            return vec![Self {
                before,
                after,
                ..self
            }];
        }
        let changes = self.changes_of_children();
        if changes.is_empty() {
            vec![self]
        } else {
            changes
        }
    }

    /// Returns the narrowed change of each child that differs. It is empty unless both values have
    /// children.
    fn changes_of_children(&self) -> Vec<Self> {
        let Some(before) = children(&self.before) else {
            return Vec::new();
        };
        let Some(after) = children(&self.after) else {
            return Vec::new();
        };
        let suffixes: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let mut changes = Vec::new();
        for suffix in suffixes {
            let old = before.get(suffix).copied();
            let new = after.get(suffix).copied();
            if old != new {
                let change = Self {
                    field: format!("{}{suffix}", self.field),
                    before: old.cloned().unwrap_or_default(),
                    after: new.cloned().unwrap_or_default(),
                };
                changes.extend(change.narrowed());
            }
        }
        changes
    }

    /// Returns the old and the new value, as text for a person.
    pub fn before_and_after(&self) -> [String; 2] {
        [value_text(&self.before), value_text(&self.after)]
    }
}

/// Returns the fields of an object, or the items of a list in which each has an id. The key is what
/// the child adds to a path, such as `.name` or `[id]`.
fn children(value: &Value) -> Option<BTreeMap<String, &Value>> {
    let mut children = BTreeMap::new();
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                children.insert(format!(".{name}"), field);
            }
        }
        Value::Array(items) => {
            for item in items {
                let id = item["id"].as_str()?;
                children.insert(format!("[{id}]"), item);
            }
        }
        _ => return None,
    }
    Some(children)
}

/// Replaces most of a long common beginning or end with an ellipsis, in both texts.
fn without_common_ends(before: &str, after: &str) -> [String; 2] {
    let before: Vec<char> = before.chars().collect();
    let after: Vec<char> = after.chars().collect();
    let common_start = before
        .iter()
        .zip(&after)
        .take_while(|(old, new)| old == new)
        .count();
    let before_backwards = before[common_start..].iter().rev();
    let after_backwards = after[common_start..].iter().rev();
    let common_end = before_backwards
        .zip(after_backwards)
        .take_while(|(old, new)| old == new)
        .count();

    let cut_start = chars_to_cut(common_start);
    let cut_end = chars_to_cut(common_end);
    [
        shorten(&before, cut_start, cut_end),
        shorten(&after, cut_start, cut_end),
    ]
}

fn chars_to_cut(common_chars: usize) -> usize {
    if common_chars > 2 * CONTEXT_CHARS {
        common_chars - CONTEXT_CHARS
    } else {
        0
    }
}

fn shorten(text: &[char], cut_start: usize, cut_end: usize) -> String {
    let mut short = String::new();
    if cut_start > 0 {
        short.push('…');
    }
    short.extend(&text[cut_start..text.len() - cut_end]);
    if cut_end > 0 {
        short.push('…');
    }
    short
}

fn value_text(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(value_text).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| format!("{name} {}", value_text(value)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    };
    if text.is_empty() {
        "none".to_owned()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn narrowed(before: Value, after: Value) -> Vec<String> {
        let change = FieldChange {
            field: "it".to_owned(),
            before,
            after,
        };
        change
            .narrowed()
            .iter()
            .map(|change| {
                format!(
                    "{}: {}",
                    change.field,
                    change.before_and_after().join(" → ")
                )
            })
            .collect()
    }

    #[test]
    fn a_list_is_narrowed_to_the_items_that_differ() {
        let a = json!({"id": "a", "usd": 1, "kind": "chat"});
        let repriced_a = json!({"id": "a", "usd": 2, "kind": "chat"});
        let b = json!({"id": "b"});
        assert_eq!(
            narrowed(json!([a]), json!([repriced_a, b])),
            ["it[a].usd: 1 → 2", "it[b]: none → id b"]
        );
        assert_eq!(
            narrowed(json!([{"id": "a"}, b]), json!([b, {"id": "a"}])),
            ["it: id a, id b → id b, id a"]
        );
        assert_eq!(narrowed(json!(["x"]), json!([])), ["it: x → none"]);
    }

    #[test]
    fn a_long_text_is_narrowed_to_the_part_that_differs() {
        let long = "é".repeat(500);
        let kept = "é".repeat(CONTEXT_CHARS);
        assert_eq!(
            narrowed(json!(format!("{long}1")), json!(long)),
            [format!("it: …{kept}1 → …{kept}")]
        );
        assert_eq!(
            narrowed(json!(format!("1{long}")), json!(format!("2{long}"))),
            [format!("it: 1{kept}… → 2{kept}…")]
        );
    }
}
