//! `keys` and `me`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{CreatedKey, Key, Me, NewKey, Page};

use super::{Created, Reply, created, no_content, whole};
use crate::auth::Caller;
use crate::error::Result;
use crate::http::extract::{Body, Path};
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key)).routes(routes!(get_me))
}

/// List your keys, without the keys themselves
#[utoipa::path(get, path = "/keys", responses((status = OK, body = Page<Key>)))]
async fn list_keys(State(app): AppState, caller: Caller) -> Reply<Page<Key>> {
    app.auth.keys(&caller).await.map(whole)
}

/// Create a key, which is shown this once
#[utoipa::path(post, path = "/keys", request_body = NewKey, responses((status = CREATED, body = CreatedKey)))]
async fn create_key(State(app): AppState, caller: Caller, Body(new): Body<NewKey>) -> Created<CreatedKey> {
    app.auth.create_key(&caller, new).await.map(created)
}

/// Revoke a key
#[utoipa::path(delete, path = "/keys/{id}", responses((status = NO_CONTENT)))]
async fn revoke_key(State(app): AppState, caller: Caller, Path(id): Path<Uuid>) -> Result<StatusCode> {
    app.auth.revoke_key(&caller, id).await.map(no_content)
}

/// Who the request comes from
#[utoipa::path(get, path = "/me", responses((status = OK, body = Me)))]
async fn get_me(caller: Caller) -> Json<Me> {
    Json(Me { name: caller.name, scopes: caller.scopes })
}
