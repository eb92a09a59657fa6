//! `kill-switch`, `triage`, `dispatch`, `corrections` and `settings`: how a message finds who answers it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{
    Correction, Dispatch, KillSwitch, Page, RetentionPreview, Triage, TriageModels, TrialMessage,
    TurnSettings,
};
use waypost_maintenance::retention;
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use super::{Reply, whole};
use crate::http::extract::{Body, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_kill_switch, set_kill_switch))
        .routes(routes!(get_triage, set_up_triage))
        .routes(routes!(try_dispatch))
        .routes(routes!(list_corrections))
        .routes(routes!(remove_correction))
        .routes(routes!(get_turn_settings, change_turn_settings))
        .routes(routes!(preview_retention))
}

/// Whether the kill switch is engaged
#[utoipa::path(get, path = "/kill-switch", responses((status = OK, body = KillSwitch)))]
async fn get_kill_switch(State(app): AppState) -> Reply<KillSwitch> {
    Ok(Json(app.runs.kill_switch().await?))
}

/// Engage the kill switch, which stops every run and refuses new ones, or release it
#[utoipa::path(put, path = "/kill-switch", request_body = KillSwitch, responses((status = OK, body = KillSwitch)))]
async fn set_kill_switch(
    state: AppState,
    by: Actor,
    Body(switch): Body<KillSwitch>,
) -> Reply<KillSwitch> {
    state.runs.set_kill_switch(&by, switch.engaged).await?;
    get_kill_switch(state).await
}

/// Whether the default agent has triage, and the models that Waypost proposes for it
#[utoipa::path(get, path = "/triage", responses((status = OK, body = Triage)))]
async fn get_triage(State(app): AppState) -> Reply<Triage> {
    Ok(Json(app.agents.triage_state().await?))
}

/// Put these models first on the routes `strong`, `cheap` and `classify`, and give the default agent the first two
#[utoipa::path(put, path = "/triage", request_body = TriageModels, responses((status = OK, body = Triage)))]
async fn set_up_triage(
    State(app): AppState,
    by: Actor,
    Body(models): Body<TriageModels>,
) -> Reply<Triage> {
    Ok(Json(app.agents.set_up_triage(&by, models).await?))
}

/// The agent that Auto would choose for a message, without an answer
#[utoipa::path(post, path = "/dispatch", request_body = TrialMessage, responses((status = OK, body = Dispatch)))]
async fn try_dispatch(
    State(app): AppState,
    caller: Caller,
    Body(message): Body<TrialMessage>,
) -> Reply<Dispatch> {
    Ok(Json(app.agents.try_dispatch(&caller, &message.text).await?))
}

/// List the corrections that count for you alone, newest first
#[utoipa::path(get, path = "/corrections", responses((status = OK, body = Page<Correction>)))]
async fn list_corrections(State(app): AppState, caller: Caller) -> Reply<Page<Correction>> {
    Ok(whole(app.agents.corrections(caller.id).await?))
}

/// Remove a correction of yours
#[utoipa::path(delete, path = "/corrections/{id}", responses((status = NO_CONTENT)))]
async fn remove_correction(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.agents.remove_correction(caller.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// How long the classifier is waited for, and how much of an endless chat is context
#[utoipa::path(get, path = "/settings", responses((status = OK, body = TurnSettings)))]
async fn get_turn_settings(State(app): AppState) -> Reply<TurnSettings> {
    Ok(Json(app.agents.settings().await?))
}

/// Change the given ones of those settings
#[utoipa::path(patch, path = "/settings", request_body = TurnSettings, responses((status = OK, body = TurnSettings)))]
async fn change_turn_settings(
    State(app): AppState,
    by: Actor,
    patch: Patch,
) -> Reply<TurnSettings> {
    Ok(Json(
        app.agents
            .change_settings(&by, |saved| patch.apply(saved))
            .await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Retention {
    retention_days: u32,
}

/// Count what a retention period would remove now. Nothing is changed
#[utoipa::path(get, path = "/settings/retention-preview", params(Retention), responses((status = OK, body = RetentionPreview)))]
async fn preview_retention(
    State(app): AppState,
    Query(wanted): Query<Retention>,
) -> Reply<RetentionPreview> {
    Ok(Json(
        retention::preview(&app.pool, wanted.retention_days).await?,
    ))
}
