//! Extracts a request's body as bytes, as a JSON object, or as a typed value.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use waypost_core::error::Error;
use waypost_core::field;

use super::budget::BodyBudget;
use crate::error::{ApiError, ApiResult};

/// The usual limit on a body. It has room for a message of 1 MiB with every character escaped.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// The limit on a body under `/v1`.
pub const MAX_CALL_BYTES: usize = 32 << 20;

/// A body of at most `LIMIT` bytes, counted after any decompression.
pub struct RawBody<const LIMIT: usize>(pub Bytes);

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for RawBody<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        let Some(budget) = request.extensions().get::<BodyBudget>().cloned() else {
            return Err(ApiError(Error::internal(
                "a request has no budget for its body",
            )));
        };
        let bytes = budget.read(request, LIMIT).await?;
        Ok(Self(bytes))
    }
}

/// A JSON object of at most `LIMIT` bytes. An empty body counts as an empty object.
pub struct JsonObject<const LIMIT: usize>(pub Map<String, Value>);

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for JsonObject<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let RawBody(bytes) = RawBody::<LIMIT>::from_request(request, state).await?;
        if bytes.is_empty() {
            return Ok(Self(Map::new()));
        }
        let object = field::json_object("The body", &bytes)?;
        Ok(Self(object))
    }
}

/// A JSON object that is parsed as a `T`. Unknown fields are refused.
pub struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let JsonObject(object) = JsonObject::<MAX_BODY_BYTES>::from_request(request, state).await?;
        let value = field::deserialize_strict(Value::Object(object))?;
        Ok(Self(value))
    }
}
