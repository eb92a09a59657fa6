//! The endpoints for the kill switch, which stops all requests to models.

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::KillSwitch;
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::JsonBody;
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(endpoints!(get_kill_switch, set_kill_switch))
}

/// Check whether the kill switch is engaged
#[utoipa::path(get, path = "/kill-switch", responses((status = OK, body = KillSwitch)))]
async fn get_kill_switch(State(app): State<AppState>) -> ApiResult<Json<KillSwitch>> {
    let switch = app.runs.kill_switch().await?;
    Ok(Json(switch))
}

/// Engage or release the kill switch
///
/// Engaging it stops every run that is under way. New runs are refused until it is released.
#[utoipa::path(
    put,
    path = "/kill-switch",
    request_body = KillSwitch,
    responses((status = OK, body = KillSwitch))
)]
async fn set_kill_switch(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(requested): JsonBody<KillSwitch>,
) -> ApiResult<Json<KillSwitch>> {
    app.runs.set_kill_switch(&actor, requested.engaged).await?;
    let switch = app.runs.kill_switch().await?;
    Ok(Json(switch))
}
