//! The endpoints for the record of past decisions, and for the decision model's settings.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;
use waypost_api::{Calibration, Decision, DecisionSettings, DecisionStatus, Entry, Outcome, Page};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, PageParams, Patch, Path, Query};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_decisions))
        .routes(endpoints!(get_decision))
        .routes(endpoints!(set_outcome))
        .routes(endpoints!(list_calibration))
        .routes(endpoints!(get_decision_status))
        .routes(endpoints!(choose_decision_model))
        .routes(endpoints!(get_decision_settings, change_decision_settings))
}

/// List your decisions, newest first
///
/// A decision is one request to the decision model, which answers questions with probabilities.
#[utoipa::path(
    get,
    path = "/decisions",
    params(PageParams),
    responses((status = OK, body = Page<Decision>))
)]
async fn list_decisions(
    State(app): State<AppState>,
    caller: Caller,
    Query(paging): Query<PageParams>,
) -> ApiResult<Json<Page<Decision>>> {
    let reader = caller.run_reader();
    let limit = paging.limit()?;
    let decisions = app.decisions.list(reader, paging.cursor(), limit).await?;
    Ok(Json(decisions))
}

/// Get one of your decisions
#[utoipa::path(get, path = "/decisions/{id}", responses((status = OK, body = Decision)))]
async fn get_decision(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> ApiResult<Json<Decision>> {
    let decision = app.decisions.get(caller.run_reader(), id).await?;
    Ok(Json(decision))
}

/// Record which answer to a decision turned out to be right
#[utoipa::path(
    put,
    path = "/decisions/{id}/outcome",
    request_body = Outcome,
    responses((status = OK, body = Decision))
)]
async fn set_outcome(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<Uuid>,
    JsonBody(outcome): JsonBody<Outcome>,
) -> ApiResult<Json<Decision>> {
    let reader = caller.run_reader();
    let decision = app.decisions.set_outcome(reader, id, outcome).await?;
    Ok(Json(decision))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CalibrationParams {
    /// Count only the decisions with this name.
    name: Option<String>,
}

/// Compare each model's probabilities with the recorded outcomes
///
/// For an admin, everyone's decisions count. For anyone else, only their own do.
#[utoipa::path(
    get,
    path = "/decisions/calibration",
    params(CalibrationParams),
    responses((status = OK, body = Page<Calibration>))
)]
async fn list_calibration(
    State(app): State<AppState>,
    caller: Caller,
    Query(params): Query<CalibrationParams>,
) -> ApiResult<Json<Page<Calibration>>> {
    let name = params.name.as_deref();
    let calibration = app
        .decisions
        .calibration(caller.owner_filter(), name)
        .await?;
    Ok(Json(Page::from(calibration)))
}

/// Get the status of the decision model
///
/// The status names the model, says whether it answered last time, and gives the version that
/// answered.
#[utoipa::path(get, path = "/decisions/status", responses((status = OK, body = DecisionStatus)))]
async fn get_decision_status(State(app): State<AppState>) -> ApiResult<Json<DecisionStatus>> {
    let status = app.decisions.status().await?;
    Ok(Json(status))
}

/// Choose the decision model
///
/// Waypost tests the model, and then makes it the only entry of the route `decide`.
#[utoipa::path(
    put,
    path = "/decisions/model",
    request_body = Entry,
    responses((status = OK, body = DecisionStatus))
)]
async fn choose_decision_model(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(entry): JsonBody<Entry>,
) -> ApiResult<Json<DecisionStatus>> {
    let status = app.decisions.choose_model(&caller, entry).await?;
    Ok(Json(status))
}

/// Get the decision settings
///
/// They say how sure the model must be, and what Waypost itself uses the model for.
#[utoipa::path(
    get,
    path = "/decisions/settings",
    responses((status = OK, body = DecisionSettings))
)]
async fn get_decision_settings(State(app): State<AppState>) -> ApiResult<Json<DecisionSettings>> {
    let settings = app.decisions.settings().await?;
    Ok(Json(settings))
}

/// Update the decision settings
///
/// Send only the fields that should change.
#[utoipa::path(
    patch,
    path = "/decisions/settings",
    request_body = DecisionSettings,
    responses((status = OK, body = DecisionSettings))
)]
async fn change_decision_settings(
    State(app): State<AppState>,
    actor: Actor,
    patch: Patch,
) -> ApiResult<Json<DecisionSettings>> {
    let settings = app
        .decisions
        .change_settings(&actor, |saved| patch.apply(saved))
        .await?;
    Ok(Json(settings))
}
