//! The endpoints that manage named decisions, which are saved questions for the decision model.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{NamedDecision, Page};
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Patch, Path};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_named, add_named))
        .routes(endpoints!(get_named, change_named, delete_named))
}

/// List named decisions
///
/// A named decision is a saved question for the decision model, which callers ask by its name.
#[utoipa::path(
    get,
    path = "/named-decisions",
    responses((status = OK, body = Page<NamedDecision>))
)]
async fn list_named(State(app): State<AppState>) -> ApiResult<Json<Page<NamedDecision>>> {
    let decisions = app.decisions.list_named().await?;
    Ok(Json(Page::from(decisions)))
}

/// Add a named decision
#[utoipa::path(
    post,
    path = "/named-decisions",
    request_body = NamedDecision,
    responses((status = CREATED, body = NamedDecision))
)]
async fn add_named(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(decision): JsonBody<NamedDecision>,
) -> ApiResult<(StatusCode, Json<NamedDecision>)> {
    let decision = app.decisions.add_named(&actor, decision).await?;
    Ok((StatusCode::CREATED, Json(decision)))
}

/// Get a named decision
#[utoipa::path(
    get,
    path = "/named-decisions/{name}",
    responses((status = OK, body = NamedDecision))
)]
async fn get_named(
    State(app): State<AppState>,
    Path(name): Path<String>,
) -> ApiResult<Json<NamedDecision>> {
    let decision = app.decisions.named(&name).await?;
    Ok(Json(decision))
}

/// Update a named decision
///
/// Send only the fields that should change.
#[utoipa::path(
    patch,
    path = "/named-decisions/{name}",
    request_body = Object,
    responses((status = OK, body = NamedDecision))
)]
async fn change_named(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> ApiResult<Json<NamedDecision>> {
    let decision = app
        .decisions
        .change_named(&actor, &name, |saved| patch.apply(saved))
        .await?;
    Ok(Json(decision))
}

/// Delete a named decision
#[utoipa::path(delete, path = "/named-decisions/{name}", responses((status = NO_CONTENT)))]
async fn delete_named(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    app.decisions.delete_named(&actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
