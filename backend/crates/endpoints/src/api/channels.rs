//! The endpoints that manage messenger bots, and link a member's messenger accounts to them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;
use waypost_api::{Bot, Channel, Link, LinkCode, LinkSettings, Page};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Patch, Path, Query, ValidateParams};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_channels, add_channel))
        .routes(endpoints!(get_channel, change_channel, delete_channel))
        .routes(endpoints!(list_bots))
        .routes(endpoints!(create_link_code))
        .routes(endpoints!(list_links))
        .routes(endpoints!(change_link, delete_link))
}

/// List channels
///
/// A channel is a Telegram or Discord bot through which members chat. Each is listed with its
/// current problem, if it has one.
#[utoipa::path(get, path = "/channels", responses((status = OK, body = Page<Channel>)))]
async fn list_channels(State(app): State<AppState>) -> ApiResult<Json<Page<Channel>>> {
    let channels = app.channels.list().await?;
    Ok(Json(Page::from(channels)))
}

/// Add a channel
///
/// Waypost first checks the bot's token with the messenger, unless you send `validate=false`.
#[utoipa::path(
    post,
    path = "/channels",
    params(ValidateParams),
    request_body = Channel,
    responses((status = CREATED, body = Channel))
)]
async fn add_channel(
    State(app): State<AppState>,
    actor: Actor,
    Query(params): Query<ValidateParams>,
    JsonBody(channel): JsonBody<Channel>,
) -> ApiResult<(StatusCode, Json<Channel>)> {
    let test = params.connection_test();
    let channel = app.channels.add(&actor, channel, test).await?;
    Ok((StatusCode::CREATED, Json(channel)))
}

/// Get a channel
#[utoipa::path(get, path = "/channels/{name}", responses((status = OK, body = Channel)))]
async fn get_channel(
    State(app): State<AppState>,
    Path(name): Path<String>,
) -> ApiResult<Json<Channel>> {
    let channel = app.channels.get(&name).await?;
    Ok(Json(channel))
}

/// Update a channel
///
/// Send only the fields that should change. If the new token belongs to another bot, the channel's
/// accounts are unlinked.
#[utoipa::path(
    patch,
    path = "/channels/{name}",
    params(ValidateParams),
    request_body = Channel,
    responses((status = OK, body = Channel))
)]
async fn change_channel(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
    Query(params): Query<ValidateParams>,
    patch: Patch,
) -> ApiResult<Json<Channel>> {
    let test = params.connection_test();
    let channel = app
        .channels
        .change(&actor, &name, |saved| patch.apply(saved), test)
        .await?;
    Ok(Json(channel))
}

/// Delete a channel
///
/// Its accounts are unlinked, and their chats are kept.
#[utoipa::path(delete, path = "/channels/{name}", responses((status = NO_CONTENT)))]
async fn delete_channel(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    app.channels.delete(&actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the bots that you can link a messenger account to
#[utoipa::path(get, path = "/me/bots", responses((status = OK, body = Page<Bot>)))]
async fn list_bots(State(app): State<AppState>) -> ApiResult<Json<Page<Bot>>> {
    let bots = app.channels.bots().await?;
    Ok(Json(Page::from(bots)))
}

/// Create a code for linking a messenger account
///
/// Send the code to a bot from the account that you want to link. It works once, within 15 minutes.
#[utoipa::path(post, path = "/me/link-code", responses((status = OK, body = LinkCode)))]
async fn create_link_code(
    State(app): State<AppState>,
    caller: Caller,
) -> ApiResult<Json<LinkCode>> {
    let code = app.channels.link_code(caller.id).await?;
    Ok(Json(code))
}

/// List your linked messenger accounts
#[utoipa::path(get, path = "/me/links", responses((status = OK, body = Page<Link>)))]
async fn list_links(State(app): State<AppState>, caller: Caller) -> ApiResult<Json<Page<Link>>> {
    let links = app.channels.links(caller.id).await?;
    Ok(Json(Page::from(links)))
}

/// Choose whether answers to a linked account come with a receipt
#[utoipa::path(
    patch,
    path = "/me/links/{id}",
    request_body = LinkSettings,
    responses((status = OK, body = Link))
)]
async fn change_link(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> ApiResult<Json<Link>> {
    let link = app
        .channels
        .change_link(caller.id, id, |saved| patch.apply(saved))
        .await?;
    Ok(Json(link))
}

/// Unlink a messenger account
///
/// Its chat is kept.
#[utoipa::path(delete, path = "/me/links/{id}", responses((status = NO_CONTENT)))]
async fn delete_link(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> ApiResult<StatusCode> {
    app.channels.unlink(caller.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
