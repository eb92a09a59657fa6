//! The endpoints that set up triage, which sends simple messages to a cheaper model.

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Triage, TriageModels};
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::JsonBody;
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(endpoints!(get_triage, set_up_triage))
}

/// Check whether triage is set up, and get suggested models for it
///
/// With triage, a classifier model reads each message first, and sends the simple ones to a cheaper
/// model. The response describes the default agent.
#[utoipa::path(get, path = "/triage", responses((status = OK, body = Triage)))]
async fn get_triage(State(app): State<AppState>) -> ApiResult<Json<Triage>> {
    let triage = app.agents.triage_state().await?;
    Ok(Json(triage))
}

/// Set up triage for the default agent
///
/// The three models are put first on the routes `strong`, `cheap` and `classify`. The default agent
/// then uses `cheap` for simple messages, and `strong` for the others.
#[utoipa::path(
    put,
    path = "/triage",
    request_body = TriageModels,
    responses((status = OK, body = Triage))
)]
async fn set_up_triage(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(models): JsonBody<TriageModels>,
) -> ApiResult<Json<Triage>> {
    let triage = app.agents.set_up_triage(&actor, models).await?;
    Ok(Json(triage))
}
