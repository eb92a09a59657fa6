//! Reads bodies, paths and queries, with errors that name the field. They never repeat a value, which may be a key.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::IntoParams;
use waypost_api::SEEN_FIELD;
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field::{self, strictly};
use waypost_store::auth::Caller;
use waypost_store::db::{Actor, IfExists};

use super::Shared;
use super::body::BodyBudget;
use super::reply::ApiError;

/// Room for a message of 1 MiB with every character escaped.
pub const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_LIMIT: usize = 200;

/// A JSON object as a `T`, with no unknown field.
pub struct Body<T>(pub T);

/// A JSON object of at most `LIMIT` bytes.
pub struct JsonObject<const LIMIT: usize>(pub Map<String, Value>);

/// Its fields replace those of something that exists. Under `seen`, it may hold the values that its sender last saw.
pub type Patch = JsonObject<MAX_BODY_BYTES>;

/// A body of at most `LIMIT` bytes, after any decompression.
pub struct Raw<const LIMIT: usize>(pub Bytes);

pub struct Path<T>(pub T);

pub struct Query<T>(pub T);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// 1 to 200; 50 if left out.
    limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Replacing {
    /// With `false`, the reply is 409 if the request would replace something.
    replace: Option<bool>,
}

impl Replacing {
    pub fn if_exists(&self) -> IfExists {
        if self.replace == Some(false) {
            IfExists::Refuse
        } else {
            IfExists::Replace
        }
    }
}

impl Paging {
    pub fn limit(&self) -> Result<usize> {
        Self::checked(self.limit.unwrap_or(50))
    }

    pub fn checked(limit: usize) -> Result<usize> {
        let limit = Some(limit).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| Error::invalid("limit", format!("“limit” is 1 to {MAX_LIMIT}.")))
    }
}

impl Patch {
    pub fn apply<T: Serialize + DeserializeOwned>(&self, saved: &T) -> Result<T> {
        let saved = serde_json::to_value(saved).map_err(Error::internal)?;
        let patched: T = merge(
            &saved,
            self.0.iter().filter(|(name, _)| *name != SEEN_FIELD),
        )?;
        match self.0.get(SEEN_FIELD) {
            None | Some(Value::Null) => {}
            Some(Value::Object(seen)) => require_unchanged(&saved, seen, &patched)?,
            Some(_) => {
                return Err(Error::invalid(
                    SEEN_FIELD,
                    "“seen” is an object of fields, as you last read them.",
                ));
            }
        }
        Ok(patched)
    }

    pub fn sets(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }
}

fn merge<'a, T: DeserializeOwned>(
    saved: &Value,
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
) -> Result<T> {
    let mut merged = saved.clone();
    for (name, value) in fields {
        merged[name] = value.clone();
    }
    strictly(merged)
}

/// Refuses a patch that would overwrite a change which its sender has not seen.
fn require_unchanged<T>(saved: &Value, seen: &Map<String, Value>, patched: &T) -> Result<()>
where
    T: Serialize + DeserializeOwned,
{
    // The seen values pass through `T`, so that `1` equals `1.0` and an omitted field equals its default.
    let as_seen: T = merge(saved, seen.iter()).map_err(|error| error.under(SEEN_FIELD))?;
    let as_seen = serde_json::to_value(as_seen).map_err(Error::internal)?;
    let patched = serde_json::to_value(patched).map_err(Error::internal)?;
    let is_overwritten =
        |name: &&String| saved[name] != as_seen[name] && saved[name] != patched[name];
    match seen.keys().find(is_overwritten) {
        Some(name) => Err(Error::conflict(format!(
            "Nothing was saved, because “{name}” was changed elsewhere after you read it. \
             Read it again, or reload the page, and then repeat your change."
        ))),
        None => Ok(()),
    }
}

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for Raw<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let budget = request.extensions().get::<BodyBudget>().cloned();
        let budget =
            budget.ok_or_else(|| Error::internal("a request has no budget for its body"))?;
        Ok(budget.read(request, LIMIT).await.map(Self)?)
    }
}

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for JsonObject<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let Raw(body) = Raw::<LIMIT>::from_request(request, state).await?;
        if body.is_empty() {
            Ok(Self(Map::new()))
        } else {
            Ok(field::json_object("The body", &body).map(Self)?)
        }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        Ok(strictly(Patch::from_request(request, state).await?.0.into()).map(Self)?)
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(path
            .map(|path| Self(path.0))
            .map_err(|_| Error::new(Kind::NotFound, "The path does not hold a valid id."))?)
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let given: Vec<_> = parts
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.ends_with('='))
            .collect();
        Ok(field::read(
            "",
            serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(
                given.join("&").as_bytes(),
            )),
        )
        .map(Self)?)
    }
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, ApiError> {
        // It stays in the request, because a body's share of the memory depends on its caller.
        Ok(parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Error::internal("an open endpoint asked for its caller"))?)
    }
}

impl FromRequestParts<Shared> for Actor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &Shared) -> Result<Self, ApiError> {
        Ok(Caller::from_request_parts(parts, state).await?.actor())
    }
}
