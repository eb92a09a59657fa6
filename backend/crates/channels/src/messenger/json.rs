//! Reads values out of a messenger's JSON, and forgives those that are missing or of another type.

use serde_json::Value;
use waypost_core::field::storable;

/// Reads an id, which Telegram writes as a number and Discord as a string.
pub(super) fn id_of(value: &Value) -> Option<i64> {
    match value {
        Value::String(digits) => digits.parse().ok(),
        other => other.as_i64(),
    }
}

/// Returns a string in a form that Postgres can store. Any other value gives an empty one.
pub(super) fn text_of(value: &Value) -> String {
    storable(value.as_str().unwrap_or_default())
}

/// Returns the items of an array. Any other value has none.
pub(super) fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}
