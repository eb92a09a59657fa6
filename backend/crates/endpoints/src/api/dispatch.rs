//! The endpoints for dispatch, which chooses the agent for a message in a chat that is set to Auto.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;
use waypost_api::{Correction, Dispatch, Page, TrialMessage};
use waypost_store::auth::Caller;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Path};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(try_dispatch))
        .routes(endpoints!(list_corrections))
        .routes(endpoints!(remove_correction))
}

/// Find out which agent Waypost would choose for a message
///
/// This is the choice that a chat makes when its `agent` is `auto`. The message is not answered.
#[utoipa::path(
    post,
    path = "/dispatch",
    request_body = TrialMessage,
    responses((status = OK, body = Dispatch))
)]
async fn try_dispatch(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(message): JsonBody<TrialMessage>,
) -> ApiResult<Json<Dispatch>> {
    let dispatch = app.agents.try_dispatch(&caller, &message.text).await?;
    Ok(Json(dispatch))
}

/// List your corrections, newest first
///
/// A correction records that a message of yours should have gone to another agent. It affects the
/// choice of agent only for you.
#[utoipa::path(get, path = "/corrections", responses((status = OK, body = Page<Correction>)))]
async fn list_corrections(
    State(app): State<AppState>,
    caller: Caller,
) -> ApiResult<Json<Page<Correction>>> {
    let corrections = app.agents.corrections(caller.id).await?;
    Ok(Json(Page::from(corrections)))
}

/// Delete one of your corrections
#[utoipa::path(delete, path = "/corrections/{id}", responses((status = NO_CONTENT)))]
async fn remove_correction(
    State(app): State<AppState>,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> ApiResult<StatusCode> {
    app.agents.remove_correction(caller.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
