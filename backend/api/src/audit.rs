//! The audit trail: who changed what in the configuration.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::word::words;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct AuditEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub who: String,
    /// The key or token that they used. Null for a login.
    pub via: Option<String>,
    pub action: AuditAction,
    /// `provider`, `route`, `agent`, `secret`, `budgets`, `prices`, `member` or `key`.
    pub kind: String,
    /// Empty where there is only one of the kind.
    pub name: String,
    pub changes: Vec<FieldChange>,
}

/// What a change does to one object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Difference {
    pub action: AuditAction,
    pub kind: String,
    pub name: String,
    pub changes: Vec<FieldChange>,
}

/// What applying a configuration file does, or would do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ConfigurationPlan {
    pub items: Vec<Difference>,
    /// Always null, as in any list that is one page.
    pub next: Option<String>,
    /// A sentence for each thing that stops working, such as the schedules of an agent that is removed.
    pub warnings: Vec<String>,
    /// Identifies these differences and warnings. Send it with the file to apply exactly what a dry run showed.
    pub version: String,
}

words! {
    AuditAction {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct FieldChange {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

/// How much of what two long texts share is shown around their difference.
const CONTEXT_CHARS: usize = 40;

impl FieldChange {
    /// Only what differs: of a list of models, the one price, and of a long text, the part between its common ends.
    pub fn narrowed(self) -> Vec<Self> {
        let inner = match (&self.before, &self.after) {
            (Value::String(before), Value::String(after)) => {
                let [before, after] = without_common_ends(before, after).map(Value::String);
                return vec![Self {
                    before,
                    after,
                    ..self
                }];
            }
            (before, after) => members(before).zip(members(after)),
        };
        let Some((before, after)) = inner else {
            return vec![self];
        };
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changes = names
            .into_iter()
            .filter(|name| before.get(*name) != after.get(*name))
            .flat_map(|name| {
                let [before, after] = [&before, &after]
                    .map(|all| all.get(name).copied().cloned().unwrap_or_default());
                Self {
                    field: format!("{}{name}", self.field),
                    before,
                    after,
                }
                .narrowed()
            });
        let changes: Vec<_> = changes.collect();
        if changes.is_empty() {
            vec![self]
        } else {
            changes
        }
    }

    /// Before and after, as a person reads them.
    pub fn texts(&self) -> [String; 2] {
        [&self.before, &self.after].map(text)
    }
}

/// The fields of an object, or the items of a list in which each has an id, by what each adds to a path.
fn members(value: &Value) -> Option<BTreeMap<String, &Value>> {
    match value {
        Value::Object(fields) => Some(
            fields
                .iter()
                .map(|(name, value)| (format!(".{name}"), value))
                .collect(),
        ),
        Value::Array(items) => items
            .iter()
            .map(|item| Some((format!("[{}]", item["id"].as_str()?), item)))
            .collect(),
        _ => None,
    }
}

fn without_common_ends(before: &str, after: &str) -> [String; 2] {
    let texts = [before, after].map(|text| text.chars().collect::<Vec<_>>());
    let start = texts[0]
        .iter()
        .zip(&texts[1])
        .take_while(|(a, b)| a == b)
        .count();
    let end = texts[0][start..]
        .iter()
        .rev()
        .zip(texts[1][start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let [start, end] = [start, end].map(|same| {
        if same > 2 * CONTEXT_CHARS {
            same - CONTEXT_CHARS
        } else {
            0
        }
    });
    let [opening, closing] = [start, end].map(|cut| if cut > 0 { "…" } else { "" });
    texts.map(|text| {
        format!(
            "{opening}{}{closing}",
            String::from_iter(&text[start..text.len() - end])
        )
    })
}

fn text(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| format!("{name} {}", text(value)))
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
        let changes = FieldChange {
            field: "it".to_owned(),
            before,
            after,
        }
        .narrowed();
        changes
            .iter()
            .map(|change| format!("{}: {}", change.field, change.texts().join(" → ")))
            .collect()
    }

    #[test]
    fn a_change_is_narrowed_to_what_differs() {
        let (a, b) = (
            json!({"id": "a", "usd": 1, "kind": "chat"}),
            json!({"id": "b"}),
        );
        let dearer = json!({"id": "a", "usd": 2, "kind": "chat"});
        assert_eq!(
            narrowed(json!([a]), json!([dearer, b])),
            ["it[a].usd: 1 → 2", "it[b]: none → id b"]
        );
        assert_eq!(
            narrowed(json!([{"id": "a"}, b]), json!([b, {"id": "a"}])),
            ["it: id a, id b → id b, id a"]
        );
        assert_eq!(narrowed(json!(["x"]), json!([])), ["it: x → none"]);
        let (long, kept) = ("é".repeat(500), "é".repeat(CONTEXT_CHARS));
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
