//! Applies the body of a PATCH request to a saved object, without overwriting unseen changes.

use axum::extract::{FromRequest, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use waypost_api::SEEN_FIELD;
use waypost_core::error::{Error, Result};
use waypost_core::field;

use super::body::{JsonObject, MAX_BODY_BYTES};
use crate::error::{ApiError, ApiResult};

/// A JSON object whose fields replace those of a saved object.
///
/// Under `seen`, it may also hold the values that the client last read. The patch is then refused
/// if it would overwrite a change that someone else has made since.
pub struct Patch(Map<String, Value>);

impl<S: Send + Sync> FromRequest<S> for Patch {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let JsonObject(fields) = JsonObject::<MAX_BODY_BYTES>::from_request(request, state).await?;
        Ok(Self(fields))
    }
}

impl Patch {
    /// Returns a copy of `saved` with the patch's fields in place of its own.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, saved: &T) -> Result<T> {
        let saved = serde_json::to_value(saved).map_err(Error::internal)?;
        let changes = self.0.iter().filter(|(name, _)| *name != SEEN_FIELD);
        let patched: T = merge(&saved, changes)?;

        match self.0.get(SEEN_FIELD) {
            None | Some(Value::Null) => {}
            Some(Value::Object(seen)) => require_no_conflict(&saved, seen, &patched)?,
            Some(_) => {
                let message = "“seen” is an object of fields, as you last read them.";
                return Err(Error::invalid(SEEN_FIELD, message));
            }
        }
        Ok(patched)
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

/// Overwrites top-level fields in a copy of `saved`, and parses the result.
fn merge<'a, T: DeserializeOwned>(
    saved: &Value,
    fields: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Result<T> {
    let mut merged = saved.clone();
    for (name, value) in fields {
        merged[name] = value.clone();
    }
    field::deserialize_strict(merged)
}

/// Refuses a patch that would overwrite a change which the client has not seen.
fn require_no_conflict<T>(saved: &Value, seen: &Map<String, Value>, patched: &T) -> Result<()>
where
    T: Serialize + DeserializeOwned,
{
    // The seen values pass through `T`, so that `1` equals `1.0` and an omitted field equals its
    // default.
    let as_seen: T = merge(saved, seen).map_err(|error| error.under(SEEN_FIELD))?;
    let as_seen = serde_json::to_value(as_seen).map_err(Error::internal)?;
    let patched = serde_json::to_value(patched).map_err(Error::internal)?;

    for name in seen.keys() {
        let was_changed_elsewhere = saved[name] != as_seen[name];
        let would_be_overwritten = saved[name] != patched[name];
        if was_changed_elsewhere && would_be_overwritten {
            return Err(Error::conflict(format!(
                "Nothing was saved, because “{name}” was changed elsewhere after you read it. \
                 Read it again, or reload the page, and then repeat your change."
            )));
        }
    }
    Ok(())
}
