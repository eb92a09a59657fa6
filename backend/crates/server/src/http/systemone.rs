//! `/v1/systemone`, and any decision as a reply.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Answers, Undecided};
use waypost_decisions::Ran;
use waypost_store::auth::Caller;

use super::extract::Raw;
use super::openai::MAX_BODY_BYTES;
use super::reply::ApiError;
use super::{AppState, Shared};
use crate::http::reply::Result;

pub fn endpoints() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(system_one))
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `protocol::Questions` reads")]
pub struct SystemOneRequest {
    /// Left out, or `jev-latest`, it is the configured model. Any other must be that model's id.
    model: Option<String>,
    /// A text, an object or a list.
    state: Value,
    /// By any names. Each has a `type` of `noul`, `choice` or `score`, `instructions` and `criteria`.
    questions: BTreeMap<String, Value>,
}

/// Answer typed questions about a state, with probabilities
#[utoipa::path(post, path = "/v1/systemone", request_body = SystemOneRequest,
    responses((status = OK, body = Answers), (status = SERVICE_UNAVAILABLE, body = Undecided)))]
async fn system_one(
    State(app): AppState,
    caller: Caller,
    Raw(body): Raw<MAX_BODY_BYTES>,
) -> Result<Response> {
    Ok(decision_reply(app.decisions.ask(&caller, &body).await?))
}

/// The reply names the decision's run, even if that ended in an error.
pub fn decision_reply(decision: Ran<impl Serialize>) -> Response {
    let headers =
        ["x-waypost-run", "x-typesafe-request-id"].map(|name| (name, decision.run.to_string()));
    (headers, decision.outcome.map(Json).map_err(ApiError)).into_response()
}
