//! The endpoint `/v1/systemone`, which speaks System One, TypeSafe's protocol for decision models.
//!
//! The endpoints under `/api/v1/decide` share its request schema and the form of its response.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Answers, Undecided};
use waypost_decisions::FinishedRun;
use waypost_store::auth::Caller;

use crate::endpoints;
use crate::error::{ApiError, ApiResult};
use crate::extract::{MAX_CALL_BYTES, RawBody};
use crate::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(endpoints!(system_one))
}

/// Questions for the decision model, and the facts that they are about.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it documents what `Questions::parse` reads")]
pub struct SystemOneRequest {
    /// The id of the configured decision model. You can also send `jev-latest`, or leave it out.
    model: Option<String>,
    /// The facts that the questions are about, as a text, an object or a list.
    state: Value,
    /// The questions, under names that you choose. Each has `instructions`, `criteria`, and a
    /// `type` of `noul` (yes or no), `choice` or `score`.
    questions: BTreeMap<String, Value>,
}

/// Ask the decision model questions, and get a probability for each answer
///
/// This endpoint speaks System One, the protocol of TypeSafe's clients.
#[utoipa::path(
    post,
    path = "/v1/systemone",
    request_body = SystemOneRequest,
    responses((status = OK, body = Answers), (status = SERVICE_UNAVAILABLE, body = Undecided))
)]
async fn system_one(
    State(app): State<AppState>,
    caller: Caller,
    RawBody(body): RawBody<MAX_CALL_BYTES>,
) -> ApiResult<Response> {
    let decision = app.decisions.ask(&caller, &body).await?;
    Ok(decision_response(decision))
}

/// Builds the response to a decision. Its headers name the run, even if that ended in an error.
pub fn decision_response(decision: FinishedRun<impl Serialize>) -> Response {
    let headers = [
        ("x-waypost-run", decision.run.to_string()),
        ("x-typesafe-request-id", decision.run.to_string()),
    ];
    match decision.outcome {
        Ok(answer) => (headers, Json(answer)).into_response(),
        Err(error) => (headers, ApiError(error)).into_response(),
    }
}
