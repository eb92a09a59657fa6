//! `agents` and `choices`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Agent, AgentWork, Choices, Page};
use waypost_store::db::Actor;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_agent_work))
        .routes(routes!(list_choices))
        .routes(routes!(list_agents, add_agent))
        .routes(routes!(get_agent, change_agent, delete_agent))
}

/// List agents, the default first
#[utoipa::path(get, path = "/agents", responses((status = OK, body = Page<Agent>)))]
async fn list_agents(State(app): AppState) -> Reply<Page<Agent>> {
    Ok(whole(app.agents.list().await?))
}

/// Add an agent
#[utoipa::path(post, path = "/agents", request_body = Agent, responses((status = CREATED, body = Agent)))]
async fn add_agent(State(app): AppState, by: Actor, Body(agent): Body<Agent>) -> Created<Agent> {
    Ok(created(app.agents.add(&by, agent).await?))
}

/// Get an agent
#[utoipa::path(get, path = "/agents/{name}", responses((status = OK, body = Agent)))]
async fn get_agent(State(app): AppState, Path(name): Path<String>) -> Reply<Agent> {
    Ok(Json(app.agents.get(&name).await?))
}

/// Change the given fields of an agent
#[utoipa::path(patch, path = "/agents/{name}", request_body = Object, responses((status = OK, body = Agent)))]
async fn change_agent(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<Agent> {
    Ok(Json(
        app.agents
            .change(&by, &name, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Count the schedules and unfinished missions that deleting an agent would stop
#[utoipa::path(get, path = "/agents/{name}/work", responses((status = OK, body = AgentWork)))]
async fn get_agent_work(State(app): AppState, Path(name): Path<String>) -> Reply<AgentWork> {
    Ok(Json(app.agents.work_of(&name).await?))
}

/// Delete an agent that is not the default
#[utoipa::path(delete, path = "/agents/{name}", responses((status = NO_CONTENT)))]
async fn delete_agent(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.agents.delete(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The agents and routes that can be asked
#[utoipa::path(get, path = "/choices", responses((status = OK, body = Choices)))]
async fn list_choices(State(app): AppState) -> Reply<Choices> {
    Ok(Json(app.agents.choices().await?))
}
