//! `memories`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{Fact, Memory, Page};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_memories, add_memory, forget_everything))
        .routes(routes!(change_memory, forget_memory))
}

/// List your memories, the latest first
#[utoipa::path(get, path = "/memories", responses((status = OK, body = Page<Memory>)))]
async fn list_memories(State(app): AppState, caller: Caller) -> Reply<Page<Memory>> {
    Ok(whole(app.memories.list(caller.id).await?))
}

/// Add a memory
#[utoipa::path(post, path = "/memories", request_body = Fact, responses((status = CREATED, body = Memory)))]
async fn add_memory(
    State(app): AppState,
    caller: Caller,
    Body(fact): Body<Fact>,
) -> Created<Memory> {
    Ok(created(app.memories.add(caller.id, fact).await?))
}

/// Forget all your memories
#[utoipa::path(delete, path = "/memories", responses((status = NO_CONTENT)))]
async fn forget_everything(State(app): AppState, caller: Caller) -> Result<StatusCode> {
    app.memories.forget(caller.id, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Change the given fields of a memory
#[utoipa::path(patch, path = "/memories/{id}", request_body = Object, responses((status = OK, body = Memory)))]
async fn change_memory(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<Memory> {
    Ok(Json(
        app.memories
            .change(caller.id, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Forget a memory. It leaves every receipt too
#[utoipa::path(delete, path = "/memories/{id}", responses((status = NO_CONTENT)))]
async fn forget_memory(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.memories.forget(caller.id, Some(id)).await?;
    Ok(StatusCode::NO_CONTENT)
}
