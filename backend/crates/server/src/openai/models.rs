//! The endpoints under `/v1/models`, which present routes and agents as OpenAI models.

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Choices, ModelKind, Scope};
use waypost_calls::AGENT_PREFIX;
use waypost_core::error::{Error, Result};
use waypost_gateway::ANY_DECISION_MODEL;
use waypost_store::auth::{Access, Caller};

use crate::endpoints;
use crate::error::ApiResult;
use crate::extract::Path;
use crate::state::AppState;
use waypost_app::App;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_models))
        .routes(endpoints!(get_model))
        .route("/v1/models/agent/{name}", get(get_agent_model))
}

#[derive(Serialize, ToSchema)]
struct OpenAiModels {
    object: &'static str,
    data: Vec<OpenAiModel>,
    /// The names that `/v1/systemone` accepts as its `model`. TypeSafe's clients read this field.
    models: Vec<DecisionModel>,
}

#[derive(Serialize, ToSchema)]
struct OpenAiModel {
    /// The name of a route, or `agent/NAME` for an agent.
    id: String,
    object: &'static str,
    created: i64,
    owned_by: &'static str,
    kind: ModelKind,
}

impl OpenAiModel {
    fn new(id: String, kind: ModelKind) -> Self {
        Self {
            id,
            object: "model",
            created: 0,
            owned_by: "waypost",
            kind,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct DecisionModel {
    name: String,
    description: String,
    /// A placeholder. TypeSafe's clients require a date, and Waypost does not know the real one.
    release_date: &'static str,
}

/// List the names that you can send as `model`
///
/// `data` holds the routes and agents that have a model to try. `models` holds the decision model.
#[utoipa::path(get, path = "/v1/models", responses((status = OK, body = OpenAiModels)))]
async fn list_models(State(app): State<AppState>, caller: Caller) -> ApiResult<Json<OpenAiModels>> {
    let mut list = OpenAiModels {
        object: "list",
        data: Vec::new(),
        models: Vec::new(),
    };
    if caller.has_scope(Scope::Gateway) {
        list.data = available_models(&app, &caller).await?;
    }
    if caller.has_scope(Scope::Decide) {
        list.models = decision_models(&app);
    }
    Ok(Json(list))
}

/// Get one route or agent from the list of models
#[utoipa::path(get, path = "/v1/models/{model}", responses((status = OK, body = OpenAiModel)))]
async fn get_model(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<String>,
) -> ApiResult<Json<OpenAiModel>> {
    let model = find_model(&app, &caller, &id).await?;
    Ok(Json(model))
}

/// Serves `agent/NAME` to clients that do not escape the slash in it.
async fn get_agent_model(
    State(app): State<AppState>,
    caller: Caller,
    Path(name): Path<String>,
) -> ApiResult<Json<OpenAiModel>> {
    let id = format!("{AGENT_PREFIX}{name}");
    let model = find_model(&app, &caller, &id).await?;
    Ok(Json(model))
}

async fn find_model(app: &App, caller: &Caller, id: &str) -> Result<OpenAiModel> {
    let models = available_models(app, caller).await?;
    let model = models.into_iter().find(|model| model.id == id);
    model.ok_or_else(|| Error::not_found("route or agent", id).at("model"))
}

/// Returns the usable routes, followed by the agents on those routes if the caller may ask agents.
async fn available_models(app: &App, caller: &Caller) -> Result<Vec<OpenAiModel>> {
    let Choices { agents, routes } = app.agents.choices().await?;

    let mut models = Vec::new();
    for route in &routes {
        models.push(OpenAiModel::new(route.name.clone(), route.kind));
    }
    if !caller.has_access(Access::TO_AGENTS) {
        return Ok(models);
    }

    for agent in agents {
        if routes.iter().any(|route| route.name == agent.route) {
            let id = format!("{AGENT_PREFIX}{}", agent.name);
            models.push(OpenAiModel::new(id, ModelKind::Chat));
        }
    }
    Ok(models)
}

/// Returns the decision model under its alias and under its own id, or nothing if there is none.
fn decision_models(app: &App) -> Vec<DecisionModel> {
    let Ok(decider) = app.gateway.decider() else {
        return Vec::new();
    };

    let mut names = vec![ANY_DECISION_MODEL];
    if decider.model.id != ANY_DECISION_MODEL {
        names.push(&decider.model.id);
    }
    names
        .into_iter()
        .map(|name| DecisionModel {
            name: name.to_owned(),
            description: decider.to_string(),
            release_date: "1970-01-01",
        })
        .collect()
}
