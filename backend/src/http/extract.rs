//! Reads bodies, paths and queries, with errors that name the field. They never repeat a value, which may be a key.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::IntoParams;

use crate::auth::Caller;
use crate::db::Actor;
use crate::error::{Error, Kind, Result};
use crate::field::{self, strictly};

/// Room for a message of 1 MiB with every character escaped.
pub const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_LIMIT: usize = 200;

/// A JSON object as a `T`, with no unknown field.
pub struct Body<T>(pub T);

/// A JSON object of at most `LIMIT` bytes.
pub struct JsonObject<const LIMIT: usize>(pub Map<String, Value>);

/// Its fields replace those of something that exists.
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
        let mut merged = serde_json::to_value(saved).map_err(Error::internal)?;
        for (name, value) in &self.0 {
            merged[name] = value.clone();
        }
        strictly(merged)
    }
}

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for Raw<LIMIT> {
    type Rejection = Error;

    async fn from_request(mut request: Request, state: &S) -> Result<Self> {
        let too_large = || Error::new(Kind::TooLarge, format!("The request is larger than {} MiB.", LIMIT >> 20));
        // Decompression takes away the header of an encoding that it knows.
        if request.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            let message = "The body's Content-Encoding is not taken here. Under /v1, gzip, deflate, br and zstd are.";
            return Err(Error::new(Kind::Malformed, message));
        }
        // Any other caller is read up to the limit first, since many miss a reply that comes while they write.
        let length =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        if length > Some(LIMIT) && request.headers().contains_key(header::EXPECT) {
            return Err(too_large());
        }
        DefaultBodyLimit::max(LIMIT).apply(&mut request);
        Bytes::from_request(request, state).await.map(Self).map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => {
                let cause = anyhow::Error::from(rejection).root_cause().to_string();
                Error::new(Kind::Malformed, format!("The body cannot be read: {cause}."))
            }
        })
    }
}

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for JsonObject<LIMIT> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let Raw(body) = Raw::<LIMIT>::from_request(request, state).await?;
        if body.is_empty() { Ok(Self(Map::new())) } else { field::json_object("The body", &body).map(Self) }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        strictly(Patch::from_request(request, state).await?.0.into()).map(Self)
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| Error::new(Kind::NotFound, "The path does not hold a valid id."))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let given: Vec<_> =
            parts.uri.query().unwrap_or_default().split('&').filter(|pair| !pair.ends_with('=')).collect();
        field::read("", serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(given.join("&").as_bytes())))
            .map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.remove().ok_or_else(|| Error::internal("an open endpoint asked for its caller"))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Actor {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Caller::from_request_parts(parts, state).await?.actor())
    }
}
