//! `me`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Me, NewPassword};
use waypost_store::auth::Caller;

use super::Reply;
use crate::http::client_address::ClientAddress;
use crate::http::extract::Body;
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_me))
        .routes(routes!(change_password))
        .routes(routes!(end_other_logins))
        .routes(routes!(dismiss_password_notices))
}

/// Who the request comes from
#[utoipa::path(get, path = "/me", responses((status = OK, body = Me)))]
async fn get_me(State(app): AppState, caller: Caller) -> Reply<Me> {
    Ok(Json(app.auth.me(caller).await?))
}

/// Change your password, which ends your other logins
#[utoipa::path(put, path = "/me/password", request_body = NewPassword, responses((status = NO_CONTENT)))]
async fn change_password(
    State(app): AppState,
    ClientAddress(from): ClientAddress,
    caller: Caller,
    Body(new): Body<NewPassword>,
) -> Result<StatusCode> {
    app.auth.change_password(&caller, from, new).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// End every login of yours but the one that asks
#[utoipa::path(delete, path = "/me/logins", responses((status = NO_CONTENT)))]
async fn end_other_logins(State(app): AppState, caller: Caller) -> Result<StatusCode> {
    app.auth.end_other_logins(&caller).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Dismiss the notices of password links, for the login that asks
#[utoipa::path(delete, path = "/me/password-notices", responses((status = NO_CONTENT)))]
async fn dismiss_password_notices(State(app): AppState, caller: Caller) -> Result<StatusCode> {
    app.auth.dismiss_password_notices(&caller).await?;
    Ok(StatusCode::NO_CONTENT)
}
