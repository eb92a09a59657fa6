//! `keys`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{CreatedKey, Key, KeySettings, Page};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_keys, create_key))
        .routes(routes!(change_key, revoke_key))
}

/// List your keys, or as an admin everyone's, without the keys themselves
#[utoipa::path(get, path = "/keys", responses((status = OK, body = Page<Key>)))]
async fn list_keys(State(app): AppState, caller: Caller) -> Reply<Page<Key>> {
    Ok(whole(
        app.auth
            .keys(
                &caller,
                &waypost_ledger::by_payer(&app.pool, Utc::now()).await?,
            )
            .await?,
    ))
}

/// Create a key, which is shown this once
#[utoipa::path(post, path = "/keys", request_body = KeySettings, responses((status = CREATED, body = CreatedKey)))]
async fn create_key(
    State(app): AppState,
    caller: Caller,
    Body(new): Body<KeySettings>,
) -> Created<CreatedKey> {
    Ok(created(app.auth.create_key(&caller, new).await?))
}

/// Change the given fields of a key of yours
#[utoipa::path(patch, path = "/keys/{id}", request_body = Object, responses((status = OK, body = KeySettings)))]
async fn change_key(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<KeySettings> {
    Ok(Json(
        app.auth
            .change_key(&caller, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Revoke a key of yours, or as an admin anyone's
#[utoipa::path(delete, path = "/keys/{id}", responses((status = NO_CONTENT)))]
async fn revoke_key(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.auth.revoke_key(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
