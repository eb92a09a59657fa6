//! The endpoints that ask the decision model for a judgment.

use axum::extract::State;
use axum::response::Response;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Answers, Candidates, Case, Ranking, Ruling, Undecided, Wrapper};
use waypost_store::auth::Caller;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, MAX_BODY_BYTES, RawBody};
use waypost_server::state::AppState;
use waypost_server::systemone::{SystemOneRequest, decision_response};

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(ask))
        .routes(endpoints!(rerank))
        .routes(endpoints!(choose))
        .routes(endpoints!(triage))
        .routes(endpoints!(gate))
}

/// Ask the decision model questions, and get a probability for each answer
///
/// The request and the response are the same as those of `/v1/systemone`.
#[utoipa::path(
    post,
    path = "/decide/ask",
    request_body = SystemOneRequest,
    responses((status = OK, body = Answers), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn ask(
    State(app): State<AppState>,
    caller: Caller,
    RawBody(body): RawBody<MAX_BODY_BYTES>,
) -> ApiResult<Response> {
    let decision = app.decisions.ask(&caller, &body).await?;
    Ok(decision_response(decision))
}

/// Pick the candidates that best match a query
#[utoipa::path(
    post,
    path = "/decide/rerank",
    request_body = Candidates,
    responses((status = OK, body = Ranking), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn rerank(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(candidates): JsonBody<Candidates>,
) -> ApiResult<Response> {
    let decision = app.decisions.rerank(&caller, candidates).await?;
    Ok(decision_response(decision))
}

/// Choose one of several options
///
/// The verdict says whether the model is sure enough for you to act on its choice.
#[utoipa::path(
    post,
    path = "/decide/choose",
    request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn choose(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(case): JsonBody<Case>,
) -> ApiResult<Response> {
    let decision = app.decisions.judge(&caller, Wrapper::Choose, case).await?;
    Ok(decision_response(decision))
}

/// Classify a note as a task, a link or a thought
#[utoipa::path(
    post,
    path = "/decide/triage",
    request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn triage(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(case): JsonBody<Case>,
) -> ApiResult<Response> {
    let decision = app.decisions.judge(&caller, Wrapper::Triage, case).await?;
    Ok(decision_response(decision))
}

/// Ask whether an action may go ahead
///
/// The verdict is `proceed`, or `escalate` if you or a person should judge the case.
#[utoipa::path(
    post,
    path = "/decide/gate",
    request_body = Case,
    responses((status = OK, body = Ruling), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn gate(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(case): JsonBody<Case>,
) -> ApiResult<Response> {
    let decision = app.decisions.judge(&caller, Wrapper::Gate, case).await?;
    Ok(decision_response(decision))
}
