//! `tools`, `checks`, `status` and `mcp-servers`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{
    Check, McpSandbox, McpServer, McpSettings, McpTool, Page, Reading, ToolChoice, ToolSettings,
};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;
use waypost_tools::McpChange;

use super::providers::Saving;
use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_tools))
        .routes(routes!(get_tool_settings, change_tool_settings))
        .routes(routes!(list_checks, add_check))
        .routes(routes!(get_check, change_check, delete_check))
        .routes(routes!(validate_check))
        .routes(routes!(take_checks))
        .routes(routes!(list_mcp_servers, add_mcp_server))
        .routes(routes!(
            get_mcp_server,
            change_mcp_server,
            delete_mcp_server
        ))
        .routes(routes!(validate_mcp_server))
        .routes(routes!(get_mcp_sandbox))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Kind {
    /// Those that are not marked read-only, which only missions get.
    #[serde(default)]
    writing: bool,
}

/// List the tools that an agent's list may name
#[utoipa::path(get, path = "/tools", params(Kind), responses((status = OK, body = Page<ToolChoice>)))]
async fn list_tools(
    State(app): AppState,
    caller: Caller,
    Query(kind): Query<Kind>,
) -> Reply<Page<ToolChoice>> {
    Ok(whole(app.tools.choices(&caller, kind.writing).await?))
}

/// Get the cap on calls, and the settings of the web tools
#[utoipa::path(get, path = "/tools/settings", responses((status = OK, body = ToolSettings)))]
async fn get_tool_settings(State(app): AppState) -> Reply<ToolSettings> {
    Ok(Json(app.tools.settings().await?))
}

/// Change the given settings. A new search engine is tried first
#[utoipa::path(patch, path = "/tools/settings", params(Saving), request_body = ToolSettings,
    responses((status = OK, body = ToolSettings)))]
async fn change_tool_settings(
    State(app): AppState,
    by: Actor,
    Query(saving): Query<Saving>,
    patch: Patch,
) -> Reply<ToolSettings> {
    Ok(Json(
        app.tools
            .change_settings(
                &by,
                |saved| patch.apply(saved),
                saving.validate != Some(false),
            )
            .await?,
    ))
}

/// List checks
#[utoipa::path(get, path = "/checks", responses((status = OK, body = Page<Check>)))]
async fn list_checks(State(app): AppState) -> Reply<Page<Check>> {
    Ok(whole(app.tools.checks().await?))
}

/// Add a check
#[utoipa::path(post, path = "/checks", request_body = Check, responses((status = CREATED, body = Check)))]
async fn add_check(State(app): AppState, by: Actor, Body(check): Body<Check>) -> Created<Check> {
    Ok(created(app.tools.add_check(&by, check).await?))
}

/// Get a check
#[utoipa::path(get, path = "/checks/{name}", responses((status = OK, body = Check)))]
async fn get_check(State(app): AppState, Path(name): Path<String>) -> Reply<Check> {
    Ok(Json(app.tools.check(&name).await?))
}

/// Change the given fields of a check
#[utoipa::path(patch, path = "/checks/{name}", request_body = Object, responses((status = OK, body = Check)))]
async fn change_check(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<Check> {
    Ok(Json(
        app.tools
            .change_check(&by, &name, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a check
#[utoipa::path(delete, path = "/checks/{name}", responses((status = NO_CONTENT)))]
async fn delete_check(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.tools.delete_check(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take a check without saving it
#[utoipa::path(post, path = "/checks/validate", request_body = Check, responses((status = OK, body = Reading)))]
async fn validate_check(State(app): AppState, Body(check): Body<Check>) -> Reply<Reading> {
    Ok(Json(app.tools.try_check(check).await?))
}

/// Take every check now
#[utoipa::path(get, path = "/status", responses((status = OK, body = Page<Reading>)))]
async fn take_checks(State(app): AppState) -> Reply<Page<Reading>> {
    Ok(whole(app.tools.readings().await?))
}

/// List MCP servers
#[utoipa::path(get, path = "/mcp-servers", responses((status = OK, body = Page<McpServer>)))]
async fn list_mcp_servers(State(app): AppState) -> Reply<Page<McpServer>> {
    Ok(whole(app.tools.mcp_servers().await?))
}

/// Connect to an MCP server, and add it if it answers
#[utoipa::path(post, path = "/mcp-servers", request_body = McpSettings, responses((status = CREATED, body = McpServer)))]
async fn add_mcp_server(
    State(app): AppState,
    by: Actor,
    Body(server): Body<McpSettings>,
) -> Created<McpServer> {
    Ok(created(app.tools.add_mcp_server(&by, server).await?))
}

/// Get an MCP server, with its tools
#[utoipa::path(get, path = "/mcp-servers/{name}", responses((status = OK, body = McpServer)))]
async fn get_mcp_server(State(app): AppState, Path(name): Path<String>) -> Reply<McpServer> {
    Ok(Json(app.tools.mcp_server(&name).await?))
}

/// Change the given fields of an MCP server
///
/// Its tools are read anew if it is reached in a new way, or with `validate=true`. A new address or command clears its
/// approved writes, and also `read_only` unless the request sets that.
#[utoipa::path(patch, path = "/mcp-servers/{name}", params(Saving), request_body = Object,
    responses((status = OK, body = McpServer)))]
async fn change_mcp_server(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    Query(saving): Query<Saving>,
    patch: Patch,
) -> Reply<McpServer> {
    let change = McpChange {
        rereads_tools: saving.validate == Some(true),
        sets_marks: patch.sets("read_only"),
    };
    Ok(Json(
        app.tools
            .change_mcp_server(&by, &name, |saved| patch.apply(saved), change)
            .await?,
    ))
}

/// Whether this system can hide Waypost's data and secrets from an MCP server's program
#[utoipa::path(get, path = "/mcp-sandbox", responses((status = OK, body = McpSandbox)))]
async fn get_mcp_sandbox(State(app): AppState) -> Json<McpSandbox> {
    Json(app.tools.mcp_sandbox().await)
}

/// Delete an MCP server
#[utoipa::path(delete, path = "/mcp-servers/{name}", responses((status = NO_CONTENT)))]
async fn delete_mcp_server(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.tools.delete_mcp_server(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Connect to an MCP server without saving it, and list its tools
#[utoipa::path(post, path = "/mcp-servers/validate", request_body = McpSettings,
    responses((status = OK, body = Page<McpTool>)))]
async fn validate_mcp_server(
    State(app): AppState,
    Body(server): Body<McpSettings>,
) -> Reply<Page<McpTool>> {
    Ok(whole(app.tools.validate_mcp_server(server).await?))
}
