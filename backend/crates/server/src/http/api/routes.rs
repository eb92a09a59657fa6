//! `routes`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{Page, Resolved, Route, Strategy};
use waypost_store::db::Actor;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_routes, add_route))
        .routes(routes!(get_route, put_route, change_route, delete_route))
        .routes(routes!(resolve_route))
}

/// List routes
#[utoipa::path(get, path = "/routes", responses((status = OK, body = Page<Route>)))]
async fn list_routes(State(app): AppState) -> Reply<Page<Route>> {
    Ok(whole(app.gateway.routes().await?))
}

/// Add a route, unless its name is taken
#[utoipa::path(post, path = "/routes", request_body = Route, responses((status = CREATED, body = Route)))]
async fn add_route(State(app): AppState, by: Actor, Body(route): Body<Route>) -> Created<Route> {
    Ok(created(app.gateway.add_route(&by, route).await?))
}

/// Get a route
#[utoipa::path(get, path = "/routes/{name}", responses((status = OK, body = Route)))]
async fn get_route(State(app): AppState, Path(name): Path<String>) -> Reply<Route> {
    Ok(Json(app.gateway.route(&name).await?))
}

/// Add or replace a route
#[utoipa::path(put, path = "/routes/{name}", request_body = Route, responses((status = OK, body = Route)))]
async fn put_route(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    Body(route): Body<Route>,
) -> Reply<Route> {
    Ok(Json(
        app.gateway.put_route(&by, Route { name, ..route }).await?,
    ))
}

/// Change the given fields of a route
#[utoipa::path(patch, path = "/routes/{name}", request_body = Object, responses((status = OK, body = Route)))]
async fn change_route(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<Route> {
    Ok(Json(
        app.gateway
            .change_route(&by, &name, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a route that nothing uses
#[utoipa::path(delete, path = "/routes/{name}", responses((status = NO_CONTENT)))]
async fn delete_route(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.gateway.delete_route(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Preview {
    /// In place of the route's own.
    strategy: Option<Strategy>,
    /// For the next message of this chat, which may stick to an entry.
    chat_id: Option<Uuid>,
}

/// The route's entries in the order that the next request would try them
#[utoipa::path(get, path = "/routes/{name}/resolve", params(Preview), responses((status = OK, body = Page<Resolved>)))]
async fn resolve_route(
    State(app): AppState,
    Path(name): Path<String>,
    Query(preview): Query<Preview>,
) -> Reply<Page<Resolved>> {
    Ok(whole(
        app.gateway
            .resolve(&name, preview.strategy, preview.chat_id)
            .await?,
    ))
}
