//! `channels`, and one's own links under `me`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{Bot, Channel, Link, LinkCode, LinkSettings, Page};
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use super::providers::Saving;
use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_channels, add_channel))
        .routes(routes!(get_channel, change_channel, delete_channel))
        .routes(routes!(list_bots))
        .routes(routes!(create_link_code))
        .routes(routes!(list_links))
        .routes(routes!(change_link, delete_link))
}

/// List the bots at Telegram and Discord, with any problem that each has
#[utoipa::path(get, path = "/channels", responses((status = OK, body = Page<Channel>)))]
async fn list_channels(State(app): AppState) -> Reply<Page<Channel>> {
    Ok(whole(app.channels.list().await?))
}

/// Add a bot, if its messenger knows the token
#[utoipa::path(post, path = "/channels", params(Saving), request_body = Channel, responses((status = CREATED, body = Channel)))]
async fn add_channel(
    State(app): AppState,
    by: Actor,
    Query(saving): Query<Saving>,
    Body(channel): Body<Channel>,
) -> Created<Channel> {
    Ok(created(
        app.channels
            .add(&by, channel, saving.validate != Some(false))
            .await?,
    ))
}

/// Get a channel
#[utoipa::path(get, path = "/channels/{name}", responses((status = OK, body = Channel)))]
async fn get_channel(State(app): AppState, Path(name): Path<String>) -> Reply<Channel> {
    Ok(Json(app.channels.get(&name).await?))
}

/// Change a channel. The token of another bot ends its links
#[utoipa::path(patch, path = "/channels/{name}", params(Saving), request_body = Channel, responses((status = OK, body = Channel)))]
async fn change_channel(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    Query(saving): Query<Saving>,
    patch: Patch,
) -> Reply<Channel> {
    Ok(Json(
        app.channels
            .change(
                &by,
                &name,
                |saved| patch.apply(saved),
                saving.validate != Some(false),
            )
            .await?,
    ))
}

/// Delete a channel with its links. Their chats stay
#[utoipa::path(delete, path = "/channels/{name}", responses((status = NO_CONTENT)))]
async fn delete_channel(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.channels.delete(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the bots that you can link an account to
#[utoipa::path(get, path = "/me/bots", responses((status = OK, body = Page<Bot>)))]
async fn list_bots(State(app): AppState) -> Reply<Page<Bot>> {
    Ok(whole(app.channels.bots().await?))
}

/// Make a code that links the account which sends it to a bot. It works once, for 15 minutes
#[utoipa::path(post, path = "/me/link-code", responses((status = OK, body = LinkCode)))]
async fn create_link_code(State(app): AppState, caller: Caller) -> Reply<LinkCode> {
    Ok(Json(app.channels.link_code(caller.id).await?))
}

/// List your linked accounts
#[utoipa::path(get, path = "/me/links", responses((status = OK, body = Page<Link>)))]
async fn list_links(State(app): AppState, caller: Caller) -> Reply<Page<Link>> {
    Ok(whole(app.channels.links(caller.id).await?))
}

/// Switch a linked account's receipts on or off
#[utoipa::path(patch, path = "/me/links/{id}", request_body = LinkSettings, responses((status = OK, body = Link)))]
async fn change_link(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<Link> {
    Ok(Json(
        app.channels
            .change_link(caller.id, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Unlink an account. Its chat stays
#[utoipa::path(delete, path = "/me/links/{id}", responses((status = NO_CONTENT)))]
async fn delete_link(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.channels.unlink(caller.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
