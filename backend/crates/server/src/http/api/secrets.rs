//! `secrets`

use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{NewSecret, Page, SecretStatus};
use waypost_store::db::Actor;

use super::{Reply, whole};
use crate::http::extract::{Body, Path};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_secrets))
        .routes(routes!(put_secret, delete_secret))
}

/// List every ref that is stored or in use, without its value
#[utoipa::path(get, path = "/secrets", responses((status = OK, body = Page<SecretStatus>)))]
async fn list_secrets(State(app): AppState) -> Reply<Page<SecretStatus>> {
    Ok(whole(app.secrets.list().await?))
}

/// Store or replace the value behind `store:{name}`
#[utoipa::path(put, path = "/secrets/{name}", request_body = NewSecret, responses((status = NO_CONTENT)))]
async fn put_secret(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    Body(new): Body<NewSecret>,
) -> Result<StatusCode> {
    app.secrets.put(&by, &name, new.value.expose()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a stored secret that nothing uses
#[utoipa::path(delete, path = "/secrets/{name}", responses((status = NO_CONTENT)))]
async fn delete_secret(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.secrets.delete(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
