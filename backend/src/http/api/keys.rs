//! `keys`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{CreatedKey, Key, KeySettings, Page};

use super::{Created, Reply, created, no_content, whole};
use crate::auth::Caller;
use crate::error::Result;
use crate::http::extract::{Body, Patch, Path};
use crate::http::{AppState, Shared};
use crate::ledger;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_keys, create_key)).routes(routes!(change_key, revoke_key))
}

/// List your keys, or as an admin everyone's, without the keys themselves
#[utoipa::path(get, path = "/keys", responses((status = OK, body = Page<Key>)))]
async fn list_keys(State(app): AppState, caller: Caller) -> Reply<Page<Key>> {
    app.auth.keys(&caller, &ledger::by_payer(&app.pool, Utc::now()).await?).await.map(whole)
}

/// Create a key, which is shown this once
#[utoipa::path(post, path = "/keys", request_body = KeySettings, responses((status = CREATED, body = CreatedKey)))]
async fn create_key(State(app): AppState, caller: Caller, Body(new): Body<KeySettings>) -> Created<CreatedKey> {
    app.auth.create_key(&caller, new).await.map(created)
}

/// Change the given fields of a key of yours
#[utoipa::path(patch, path = "/keys/{id}", request_body = Object, responses((status = OK, body = KeySettings)))]
async fn change_key(State(app): AppState, caller: Caller, Path(id): Path<Uuid>, patch: Patch) -> Reply<KeySettings> {
    app.auth.change_key(&caller, id, |saved| patch.apply(saved)).await.map(Json)
}

/// Revoke a key of yours, or as an admin anyone's
#[utoipa::path(delete, path = "/keys/{id}", responses((status = NO_CONTENT)))]
async fn revoke_key(State(app): AppState, caller: Caller, Path(id): Path<Uuid>) -> Result<StatusCode> {
    app.auth.revoke_key(&caller, id).await.map(no_content)
}
