//! The endpoints under `/v1`, which speak OpenAI's protocol.

use std::convert::Infallible;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::StreamExt;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Choices, ModelKind, Scope};
use waypost_calls::{AGENT_PREFIX, Answer, Body};
use waypost_core::error::{Error, Kind};
use waypost_gateway::ANY_DECISION_MODEL;
use waypost_protocols::reply;
use waypost_store::auth::{Access, Caller};

use super::extract::{Path, Raw};
use super::reply::ApiError;
use super::{AppState, Shared};
use crate::app::App;
use crate::http::reply::Result;

pub const MAX_BODY_BYTES: usize = 32 << 20;
/// Beside everything that is not ASCII.
const ESCAPED_IN_HEADERS: &AsciiSet = &CONTROLS.add(b'%');

pub fn endpoints() -> OpenApiRouter<Shared> {
    let unknown = "Under /v1 there are chat/completions, embeddings, systemone and models.";
    OpenApiRouter::new()
        .routes(routes!(create_chat_completion))
        .routes(routes!(create_embeddings))
        .routes(routes!(list_models))
        .routes(routes!(get_model))
        .route(
            "/v1/models/agent/{name}",
            get(async |app, caller, Path(name): Path<String>| {
                get_model(app, caller, Path(format!("{AGENT_PREFIX}{name}"))).await
            }),
        )
        .route(
            "/v1/{*other}",
            any(async move || ApiError(Error::new(Kind::NotFound, unknown))),
        )
}

/// As OpenAI describes it. Other fields reach an `openaicompat` provider unchanged.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes a body that is passed on unparsed")]
struct ChatCompletionRequest {
    /// A route, or `agent/NAME`.
    model: String,
    messages: Vec<Value>,
    stream: Option<bool>,
    /// With `include_usage`, the last chunk holds the usage.
    stream_options: Option<Value>,
    tools: Option<Vec<Value>>,
    tool_choice: Option<Value>,
    response_format: Option<Value>,
    stop: Option<Value>,
    max_completion_tokens: Option<u32>,
    temperature: Option<f64>,
}

/// As OpenAI describes it. Other fields reach the provider unchanged.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes a body that is passed on unparsed")]
struct EmbeddingRequest {
    /// A route of embedding models.
    model: String,
    /// A text, or a list of them.
    input: Value,
    /// `float` or `base64`.
    encoding_format: Option<String>,
}

#[derive(ToSchema)]
#[expect(
    dead_code,
    reason = "it describes what `protocol::reply::error` writes"
)]
pub struct OpenAiError {
    /// It has `message`, `type`, `param` and `code`.
    #[schema(value_type = Object)]
    error: Value,
}

#[derive(Serialize, ToSchema)]
struct OpenAiModels {
    object: &'static str,
    data: Vec<OpenAiModel>,
    /// For TypeSafe's clients: what `/v1/systemone` takes as its `model`.
    models: Vec<DecisionModel>,
}

#[derive(Serialize, ToSchema)]
struct DecisionModel {
    name: String,
    description: String,
    /// Those clients need one, and Waypost knows none.
    release_date: &'static str,
}

#[derive(Serialize, ToSchema)]
struct OpenAiModel {
    /// A route, or `agent/NAME`.
    id: String,
    object: &'static str,
    created: i64,
    owned_by: &'static str,
    kind: ModelKind,
}

/// Answer a conversation, whole or as a stream
#[utoipa::path(post, path = "/v1/chat/completions", request_body = ChatCompletionRequest,
    responses((status = OK, content((Object = "application/json"), (str = "text/event-stream")), headers(
        ("x-waypost-run" = String, description = "The run's id."),
        ("x-waypost-provider" = String, description = "Who answered, percent-encoded beyond ASCII."),
        ("x-waypost-model" = String, description = "With which model, likewise."),
        ("x-waypost-cost-usd" = String, description = "Of a whole reply whose cost is known.")))))]
async fn create_chat_completion(
    State(app): AppState,
    caller: Caller,
    Raw(body): Raw<MAX_BODY_BYTES>,
) -> Result<Response> {
    Ok(call_reply(app.calls.chat(&caller, body).await?))
}

/// Turn texts into vectors
///
/// The reply has the headers of a chat completion.
#[utoipa::path(post, path = "/v1/embeddings", request_body = EmbeddingRequest, responses((status = OK, body = Object)))]
async fn create_embeddings(
    State(app): AppState,
    caller: Caller,
    Raw(body): Raw<MAX_BODY_BYTES>,
) -> Result<Response> {
    Ok(call_reply(app.calls.embed(&caller, body).await?))
}

/// List the routes and agents that have a model to try, and the decision model
#[utoipa::path(get, path = "/v1/models", responses((status = OK, body = OpenAiModels)))]
async fn list_models(State(app): AppState, caller: Caller) -> Result<Json<OpenAiModels>> {
    let data = if caller.may(Scope::Gateway) {
        models(&app, &caller).await?
    } else {
        Vec::new()
    };
    let decider = app
        .gateway
        .decider()
        .ok()
        .filter(|_| caller.may(Scope::Decide));
    let mut names: Vec<_> = decider
        .iter()
        .flat_map(|decider| [ANY_DECISION_MODEL, &decider.model.id])
        .collect();
    names.dedup();
    let description = decider
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let model = |name: &str| DecisionModel {
        name: name.to_owned(),
        description: description.clone(),
        release_date: "1970-01-01",
    };
    Ok(Json(OpenAiModels {
        object: "list",
        data,
        models: names.into_iter().map(model).collect(),
    }))
}

/// Get one of those
#[utoipa::path(get, path = "/v1/models/{model}", responses((status = OK, body = OpenAiModel)))]
async fn get_model(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<OpenAiModel>> {
    let found = models(&app, &caller)
        .await?
        .into_iter()
        .find(|model| model.id == id);
    Ok(found
        .map(Json)
        .ok_or_else(|| Error::not_found("route or agent", &id).at("model"))?)
}

async fn models(app: &App, caller: &Caller) -> Result<Vec<OpenAiModel>> {
    let Choices { mut agents, routes } = app.agents.choices().await?;
    if !caller.has_access(Access::TO_AGENTS) {
        agents.clear();
    }
    agents.retain(|agent| routes.iter().any(|route| route.name == agent.route));
    let agents = agents
        .into_iter()
        .map(|agent| (format!("{AGENT_PREFIX}{}", agent.name), ModelKind::Chat));
    let all = routes
        .into_iter()
        .map(|route| (route.name, route.kind))
        .chain(agents);
    Ok(all
        .map(|(id, kind)| OpenAiModel {
            id,
            object: "model",
            created: 0,
            owned_by: "waypost",
            kind,
        })
        .collect())
}

fn call_reply(answer: Answer) -> Response {
    let mut response = match answer.body {
        Ok(Body::Whole(json)) => (
            [(
                header::CONTENT_TYPE,
                HeaderValue::from_static("application/json"),
            )],
            json,
        )
            .into_response(),
        Ok(Body::Events(events)) => {
            let events = axum::body::Body::from_stream(events.map(Ok::<_, Infallible>));
            (
                [
                    ("content-type", "text/event-stream"),
                    ("x-accel-buffering", "no"),
                ],
                events,
            )
                .into_response()
        }
        // The gateway has made every attempt that the route allows.
        Err(error) => ([("x-should-retry", "false")], ApiError(error)).into_response(),
    };
    let escaped = |name: &str| utf8_percent_encode(name, ESCAPED_IN_HEADERS).to_string();
    for (name, value) in [
        (
            const { HeaderName::from_static("x-waypost-run") },
            Some(answer.run.to_string()),
        ),
        (
            const { HeaderName::from_static("x-waypost-provider") },
            answer
                .answerer
                .as_ref()
                .map(|entry| escaped(&entry.provider)),
        ),
        (
            const { HeaderName::from_static("x-waypost-model") },
            answer.answerer.as_ref().map(|entry| escaped(&entry.model)),
        ),
        (
            const { HeaderName::from_static("x-waypost-cost-usd") },
            answer.cost.map(|cost| cost.0.normalize().to_string()),
        ),
    ] {
        if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

/// Gives any error, the guard's too, the body and the status that OpenAI's clients expect.
pub fn reword_error(response: impl IntoResponse) -> Response {
    let mut response = response.into_response();
    let Some(error) = response.extensions_mut().remove::<Error>() else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    match error.kind {
        Kind::Invalid => head.status = StatusCode::BAD_REQUEST,
        Kind::OverCap => {
            head.headers
                .insert("x-should-retry", HeaderValue::from_static("false"));
        }
        Kind::CapReserved => {
            head.headers
                .insert("x-should-retry", HeaderValue::from_static("true"));
        }
        _ => {}
    }
    Response::from_parts(head, reply::error(&error).to_string().into())
}
