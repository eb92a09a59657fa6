//! The endpoints for the general settings: classifier timeouts, endless chats and retention.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{RetentionPreview, TurnSettings};
use waypost_maintenance::retention;
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{Patch, Query};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(get_turn_settings, change_turn_settings))
        .routes(endpoints!(preview_retention))
}

/// Get the general settings
///
/// They say how long Waypost waits for the classifier, how much of an endless chat the model sees,
/// and how long content is kept.
#[utoipa::path(get, path = "/settings", responses((status = OK, body = TurnSettings)))]
async fn get_turn_settings(State(app): State<AppState>) -> ApiResult<Json<TurnSettings>> {
    let settings = app.agents.settings().await?;
    Ok(Json(settings))
}

/// Update the general settings
///
/// Send only the fields that should change.
#[utoipa::path(
    patch,
    path = "/settings",
    request_body = TurnSettings,
    responses((status = OK, body = TurnSettings))
)]
async fn change_turn_settings(
    State(app): State<AppState>,
    actor: Actor,
    patch: Patch,
) -> ApiResult<Json<TurnSettings>> {
    let settings = app
        .agents
        .change_settings(&actor, |saved| patch.apply(saved))
        .await?;
    Ok(Json(settings))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RetentionParams {
    /// The number of days for which content would be kept.
    retention_days: u32,
}

/// Count what a retention period would delete now
///
/// Nothing is deleted or saved.
#[utoipa::path(
    get,
    path = "/settings/retention-preview",
    params(RetentionParams),
    responses((status = OK, body = RetentionPreview))
)]
async fn preview_retention(
    State(app): State<AppState>,
    Query(params): Query<RetentionParams>,
) -> ApiResult<Json<RetentionPreview>> {
    let preview = retention::preview(&app.pool, params.retention_days).await?;
    Ok(Json(preview))
}
