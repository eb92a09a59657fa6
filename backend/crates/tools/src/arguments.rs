//! Parses the JSON arguments of a tool call. Each error tells the model what to correct.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use waypost_core::{field, prompt};

/// Parses the arguments as a JSON object, exactly as the model wrote them.
pub(crate) fn parse_object(json: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(json).map_err(|error| prompt::broken_arguments(&error))
}

/// Parses the arguments of a built-in tool, and forgives two habits of models. An argument that is
/// `null` or an empty string counts as left out. `offset` may be a number in quotes, though no
/// other argument may.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut arguments = parse_object(json)?;
    arguments.retain(|_, value| !value.is_null() && value != "");

    if let Some(Value::String(quoted)) = arguments.get("offset")
        && let Ok(offset) = quoted.parse::<u64>()
    {
        arguments["offset"] = offset.into();
    }

    field::deserialize("", Value::from(arguments)).map_err(|error| error.message)
}
