//! The endpoints that manage and run checks, which measure the state of a system for agents.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Check, Page, Reading};
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Patch, Path};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_checks, add_check))
        .routes(endpoints!(get_check, change_check, delete_check))
        .routes(endpoints!(validate_check))
        .routes(endpoints!(take_checks))
}

/// List checks
///
/// A check measures the state of one of your systems. Agents run the checks with the `status` tool.
#[utoipa::path(get, path = "/checks", responses((status = OK, body = Page<Check>)))]
async fn list_checks(State(app): State<AppState>) -> ApiResult<Json<Page<Check>>> {
    let checks = app.tools.checks().await?;
    Ok(Json(Page::from(checks)))
}

/// Add a check
#[utoipa::path(
    post,
    path = "/checks",
    request_body = Check,
    responses((status = CREATED, body = Check))
)]
async fn add_check(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(check): JsonBody<Check>,
) -> ApiResult<(StatusCode, Json<Check>)> {
    let check = app.tools.add_check(&actor, check).await?;
    Ok((StatusCode::CREATED, Json(check)))
}

/// Get a check
#[utoipa::path(get, path = "/checks/{name}", responses((status = OK, body = Check)))]
async fn get_check(
    State(app): State<AppState>,
    Path(name): Path<String>,
) -> ApiResult<Json<Check>> {
    let check = app.tools.check(&name).await?;
    Ok(Json(check))
}

/// Update a check
///
/// Send only the fields that should change.
#[utoipa::path(
    patch,
    path = "/checks/{name}",
    request_body = Object,
    responses((status = OK, body = Check))
)]
async fn change_check(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> ApiResult<Json<Check>> {
    let check = app
        .tools
        .change_check(&actor, &name, |saved| patch.apply(saved))
        .await?;
    Ok(Json(check))
}

/// Delete a check
#[utoipa::path(delete, path = "/checks/{name}", responses((status = NO_CONTENT)))]
async fn delete_check(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    app.tools.delete_check(&actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Run a check without saving it
#[utoipa::path(
    post,
    path = "/checks/validate",
    request_body = Check,
    responses((status = OK, body = Reading))
)]
async fn validate_check(
    State(app): State<AppState>,
    JsonBody(check): JsonBody<Check>,
) -> ApiResult<Json<Reading>> {
    let reading = app.tools.try_check(check).await?;
    Ok(Json(reading))
}

/// Run every check now, and list the results
#[utoipa::path(get, path = "/status", responses((status = OK, body = Page<Reading>)))]
async fn take_checks(State(app): State<AppState>) -> ApiResult<Json<Page<Reading>>> {
    let readings = app.tools.readings().await?;
    Ok(Json(Page::from(readings)))
}
