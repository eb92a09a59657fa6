//! `members`

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{Invitation, Member, MemberSettings, Page};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::app::App;
use crate::http::extract::{Body, Patch, Path};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_members, invite_member))
        .routes(routes!(change_member, withdraw_invitation))
        .routes(routes!(make_link))
}

/// List everyone, with their spend this month
#[utoipa::path(get, path = "/members", responses((status = OK, body = Page<Member>)))]
async fn list_members(State(app): AppState) -> Reply<Page<Member>> {
    Ok(whole(
        app.auth
            .members(&waypost_ledger::by_payer(&app.pool, Utc::now()).await?)
            .await?,
    ))
}

/// Invite someone
#[utoipa::path(post, path = "/members", request_body = MemberSettings, responses((status = CREATED, body = Invitation)))]
async fn invite_member(
    State(app): AppState,
    caller: Caller,
    headers: HeaderMap,
    Body(new): Body<MemberSettings>,
) -> Created<Invitation> {
    Ok(created(
        app.auth
            .invite(&caller, new, &address(&app, &headers))
            .await?,
    ))
}

/// Change the given fields of a member
#[utoipa::path(patch, path = "/members/{id}", request_body = Object, responses((status = OK, body = MemberSettings)))]
async fn change_member(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<MemberSettings> {
    Ok(Json(
        app.auth
            .change_member(&caller, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Withdraw the invitation of someone who has not joined
#[utoipa::path(delete, path = "/members/{id}", responses((status = NO_CONTENT)))]
async fn withdraw_invitation(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.auth.remove_member(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a new link for someone who has lost theirs, or their password
///
/// Someone who has joined is told at their next login. The first admin gets no link.
#[utoipa::path(post, path = "/members/{id}/link", responses((status = CREATED, body = Invitation)))]
async fn make_link(
    State(app): AppState,
    caller: Caller,
    headers: HeaderMap,
    Path(id): Path<Uuid>,
) -> Created<Invitation> {
    Ok(created(
        app.auth
            .invite_again(&caller, id, &address(&app, &headers))
            .await?,
    ))
}

/// The public one, or else the one at which the admin reached the server. The link goes back to that admin only.
fn address(app: &App, headers: &HeaderMap) -> String {
    let sent = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match (&app.config.public_url, sent(header::ORIGIN)) {
        (Some(url), _) => url.as_str().trim_end_matches('/').to_owned(),
        (None, Some(origin)) => origin.to_owned(),
        (None, None) => format!(
            "http://{}",
            sent(header::HOST).unwrap_or(&app.config.listen)
        ),
    }
}
