//! The endpoints that list the agents' tools and manage their settings.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Page, ToolChoice, ToolSettings};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;
use waypost_tools::Access;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{Patch, Query, ValidateParams};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_tools))
        .routes(endpoints!(get_tool_settings, change_tool_settings))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ToolParams {
    /// If this is `true`, the response lists the tools that are not marked as read-only. Only
    /// missions can use those.
    #[serde(default)]
    writing: bool,
}

/// List the tools that can be given to an agent
#[utoipa::path(
    get,
    path = "/tools",
    params(ToolParams),
    responses((status = OK, body = Page<ToolChoice>))
)]
async fn list_tools(
    State(app): State<AppState>,
    caller: Caller,
    Query(params): Query<ToolParams>,
) -> ApiResult<Json<Page<ToolChoice>>> {
    let access = if params.writing {
        Access::Write
    } else {
        Access::ReadOnly
    };
    let tools = app.tools.choices(&caller, access).await?;
    Ok(Json(Page::from(tools)))
}

/// Get the tool settings
///
/// They hold the limit on the number of tool calls, and the settings of the web tools.
#[utoipa::path(get, path = "/tools/settings", responses((status = OK, body = ToolSettings)))]
async fn get_tool_settings(State(app): State<AppState>) -> ApiResult<Json<ToolSettings>> {
    let settings = app.tools.settings().await?;
    Ok(Json(settings))
}

/// Update the tool settings
///
/// Send only the fields that should change. A new search engine is tested first, unless you send
/// `validate=false`.
#[utoipa::path(
    patch,
    path = "/tools/settings",
    params(ValidateParams),
    request_body = ToolSettings,
    responses((status = OK, body = ToolSettings))
)]
async fn change_tool_settings(
    State(app): State<AppState>,
    actor: Actor,
    Query(params): Query<ValidateParams>,
    patch: Patch,
) -> ApiResult<Json<ToolSettings>> {
    let test = params.connection_test();
    let settings = app
        .tools
        .change_settings(&actor, |saved| patch.apply(saved), test)
        .await?;
    Ok(Json(settings))
}
