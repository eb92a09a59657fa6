//! Lets a handler take the [`Caller`] that the guard identified, or the [`Actor`] under which the
//! audit trail records that caller's changes.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use waypost_core::error::Error;
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use crate::error::{ApiError, ApiResult};
use crate::state::AppState;

impl FromRequestParts<AppState> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> ApiResult<Self> {
        // The caller is cloned and not taken, because the body budget looks it up later.
        let Some(caller) = parts.extensions.get::<Caller>() else {
            return Err(ApiError(Error::internal(
                "an open endpoint asked for its caller",
            )));
        };
        Ok(caller.clone())
    }
}

impl FromRequestParts<AppState> for Actor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, state).await?;
        Ok(caller.actor())
    }
}
