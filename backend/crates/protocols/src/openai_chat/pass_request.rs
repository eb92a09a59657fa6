//! Passes a caller's request to a provider of the same protocol, with the fewest changes.

use serde_json::Value;

use super::request::ChatRequest;
use super::write_request::{extra_tool_fields, placeholder_signature, token_limit_field};
use crate::recipient::Recipient;

const TOKEN_LIMIT_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

/// Writes the caller's request for the provider. It names the model, asks for usage, and applies
/// the brand's quirks where the caller has not chosen otherwise.
pub fn pass_request(recipient: Recipient<'_>, request: &ChatRequest) -> Vec<u8> {
    let fields = &request.fields;
    let mut changes = vec![("model", Value::from(recipient.model.id.as_str()))];

    if request.stream && !request.wants_usage {
        let options: Option<Value> = fields.get_lenient("stream_options");
        let mut options = options.filter(Value::is_object).unwrap_or_default();
        options["include_usage"] = true.into();
        changes.push(("stream_options", options));
    }

    // For a known brand, the limit on output moves to the name that the brand takes.
    if recipient.quirks.is_some() {
        let accepted_name = token_limit_field(recipient);
        for name in TOKEN_LIMIT_FIELDS {
            if name != accepted_name
                && let Some(limit) = fields.get_lenient::<Value>(name)
            {
                let limit = fields.get_lenient(accepted_name).unwrap_or(limit);
                changes.push((name, Value::Null));
                changes.push((accepted_name, limit));
            }
        }
    }

    if request.has_tools() {
        for (name, value) in extra_tool_fields(recipient) {
            if fields.raw(name).is_none() {
                changes.push((name.as_str(), value.clone()));
            }
        }
        if let Some(signature) = placeholder_signature(recipient)
            && let Some(mut messages) = fields.get_lenient::<Value>("messages")
        {
            sign_unsigned_calls(&mut messages, signature);
            changes.push(("messages", messages));
        }
    }

    fields.to_json(&changes)
}

/// Most clients drop a call's signature, and a call that another model made never had one.
fn sign_unsigned_calls(messages: &mut Value, signature: &Value) {
    let Some(messages) = messages.as_array_mut() else {
        return;
    };
    for message in messages {
        let Some(Value::Array(calls)) = message.get_mut("tool_calls") else {
            continue;
        };
        for call in calls.iter_mut().filter_map(Value::as_object_mut) {
            call.entry("extra_content")
                .or_insert_with(|| signature.clone());
        }
    }
}
