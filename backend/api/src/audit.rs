//! The audit trail: who changed what in the configuration.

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

impl FieldChange {
    /// Before and after, as a person reads them.
    pub fn texts(&self) -> [String; 2] {
        [&self.before, &self.after].map(text)
    }
}

fn text(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name} {}", text(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    };
    if text.is_empty() { "none".to_owned() } else { text }
}
