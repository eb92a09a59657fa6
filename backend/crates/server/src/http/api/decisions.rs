//! `decide`, `decisions` and `named-decisions`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{
    Answers, Calibration, Candidates, Case, Decision, DecisionSettings, DecisionStatus, Entry,
    NamedDecision, Outcome, Page, Ranking, Ruling, Undecided, Wrapper,
};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, MAX_BODY_BYTES, Paging, Patch, Path, Query, Raw};
use crate::http::reply::Result;
use crate::http::systemone::{SystemOneRequest, decision_reply};
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(ask))
        .routes(routes!(rerank))
        .routes(routes!(choose))
        .routes(routes!(triage))
        .routes(routes!(gate))
        .routes(routes!(list_decisions))
        .routes(routes!(get_decision))
        .routes(routes!(set_outcome))
        .routes(routes!(list_calibration))
        .routes(routes!(get_decision_status))
        .routes(routes!(choose_decision_model))
        .routes(routes!(get_decision_settings, change_decision_settings))
        .routes(routes!(list_named, add_named))
        .routes(routes!(get_named, change_named, delete_named))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// Only the decisions of this name.
    name: Option<String>,
}

/// Ask typed questions, as `/v1/systemone` does
#[utoipa::path(post, path = "/decide/ask", request_body = SystemOneRequest,
    responses((status = OK, body = Answers), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn ask(
    State(app): AppState,
    caller: Caller,
    Raw(body): Raw<MAX_BODY_BYTES>,
) -> Result<Response> {
    Ok(decision_reply(app.decisions.ask(&caller, &body).await?))
}

/// The best of some candidates for a query
#[utoipa::path(post, path = "/decide/rerank", request_body = Candidates,
    responses((status = OK, body = Ranking), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn rerank(
    State(app): AppState,
    caller: Caller,
    Body(given): Body<Candidates>,
) -> Result<Response> {
    Ok(decision_reply(app.decisions.rerank(&caller, given).await?))
}

/// One of some options, and whether that is sure enough
#[utoipa::path(post, path = "/decide/choose", request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn choose(State(app): AppState, caller: Caller, Body(case): Body<Case>) -> Result<Response> {
    Ok(decision_reply(
        app.decisions.judge(&caller, Wrapper::Choose, case).await?,
    ))
}

/// Whether a note is a task, a link or a thought
#[utoipa::path(post, path = "/decide/triage", request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn triage(State(app): AppState, caller: Caller, Body(case): Body<Case>) -> Result<Response> {
    Ok(decision_reply(
        app.decisions.judge(&caller, Wrapper::Triage, case).await?,
    ))
}

/// Whether to go ahead, or to escalate
#[utoipa::path(post, path = "/decide/gate", request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn gate(State(app): AppState, caller: Caller, Body(case): Body<Case>) -> Result<Response> {
    Ok(decision_reply(
        app.decisions.judge(&caller, Wrapper::Gate, case).await?,
    ))
}

/// List your decisions, newest first
#[utoipa::path(get, path = "/decisions", params(Paging), responses((status = OK, body = Page<Decision>)))]
async fn list_decisions(
    State(app): AppState,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Reply<Page<Decision>> {
    Ok(Json(
        app.decisions
            .list(
                caller.run_reader(),
                paging.cursor.as_deref(),
                paging.limit()?,
            )
            .await?,
    ))
}

/// Get a decision of yours
#[utoipa::path(get, path = "/decisions/{id}", responses((status = OK, body = Decision)))]
async fn get_decision(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Reply<Decision> {
    Ok(Json(app.decisions.get(caller.run_reader(), id).await?))
}

/// Record which answer turned out to be right
#[utoipa::path(put, path = "/decisions/{id}/outcome", request_body = Outcome, responses((status = OK, body = Decision)))]
async fn set_outcome(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    Body(outcome): Body<Outcome>,
) -> Reply<Decision> {
    Ok(Json(
        app.decisions
            .set_outcome(caller.run_reader(), id, outcome)
            .await?,
    ))
}

/// Each model's probabilities against the outcomes: everyone's for an admin, and else your own
#[utoipa::path(get, path = "/decisions/calibration", params(Named), responses((status = OK, body = Page<Calibration>)))]
async fn list_calibration(
    State(app): AppState,
    caller: Caller,
    Query(named): Query<Named>,
) -> Reply<Page<Calibration>> {
    Ok(whole(
        app.decisions
            .calibration(caller.sees_only(), named.name.as_deref())
            .await?,
    ))
}

/// The decision model, whether it answered last time, and as which version
#[utoipa::path(get, path = "/decisions/status", responses((status = OK, body = DecisionStatus)))]
async fn get_decision_status(State(app): AppState) -> Reply<DecisionStatus> {
    Ok(Json(app.decisions.status().await?))
}

/// Probe a model, and make it the one entry of the route `decide`
#[utoipa::path(put, path = "/decisions/model", request_body = Entry, responses((status = OK, body = DecisionStatus)))]
async fn choose_decision_model(
    State(app): AppState,
    caller: Caller,
    Body(entry): Body<Entry>,
) -> Reply<DecisionStatus> {
    Ok(Json(app.decisions.choose_model(&caller, entry).await?))
}

/// The thresholds, and what Waypost itself uses decisions for
#[utoipa::path(get, path = "/decisions/settings", responses((status = OK, body = DecisionSettings)))]
async fn get_decision_settings(State(app): AppState) -> Reply<DecisionSettings> {
    Ok(Json(app.decisions.settings().await?))
}

/// Change the given ones of those settings
#[utoipa::path(patch, path = "/decisions/settings", request_body = DecisionSettings, responses((status = OK, body = DecisionSettings)))]
async fn change_decision_settings(
    State(app): AppState,
    by: Actor,
    patch: Patch,
) -> Reply<DecisionSettings> {
    Ok(Json(
        app.decisions
            .change_settings(&by, |saved| patch.apply(saved))
            .await?,
    ))
}

/// List the named decisions
#[utoipa::path(get, path = "/named-decisions", responses((status = OK, body = Page<NamedDecision>)))]
async fn list_named(State(app): AppState) -> Reply<Page<NamedDecision>> {
    Ok(whole(app.decisions.list_named().await?))
}

/// Add a named decision
#[utoipa::path(post, path = "/named-decisions", request_body = NamedDecision, responses((status = CREATED, body = NamedDecision)))]
async fn add_named(
    State(app): AppState,
    by: Actor,
    Body(sent): Body<NamedDecision>,
) -> Created<NamedDecision> {
    Ok(created(app.decisions.add_named(&by, sent).await?))
}

/// Get a named decision
#[utoipa::path(get, path = "/named-decisions/{name}", responses((status = OK, body = NamedDecision)))]
async fn get_named(State(app): AppState, Path(name): Path<String>) -> Reply<NamedDecision> {
    Ok(Json(app.decisions.named(&name).await?))
}

/// Change the given fields of a named decision
#[utoipa::path(patch, path = "/named-decisions/{name}", request_body = Object, responses((status = OK, body = NamedDecision)))]
async fn change_named(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<NamedDecision> {
    Ok(Json(
        app.decisions
            .change_named(&by, &name, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a named decision
#[utoipa::path(delete, path = "/named-decisions/{name}", responses((status = NO_CONTENT)))]
async fn delete_named(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.decisions.delete_named(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
