//! The endpoints that run evals and read their results.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;
use waypost_api::{CaseResult, Eval, NewEval, Page};
use waypost_store::auth::Caller;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, PageParams, Path, Query};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_evals, start_eval))
        .routes(endpoints!(get_eval, delete_eval))
        .routes(endpoints!(list_case_results))
        .routes(endpoints!(stop_eval))
}

/// List evals, newest first
///
/// An eval runs a set of test cases through Waypost, and scores the results.
#[utoipa::path(
    get,
    path = "/evals",
    params(PageParams),
    responses((status = OK, body = Page<Eval>))
)]
async fn list_evals(
    State(app): State<AppState>,
    Query(paging): Query<PageParams>,
) -> ApiResult<Json<Page<Eval>>> {
    let limit = paging.limit()?;
    let evals = app.evals.list(paging.cursor(), limit).await?;
    Ok(Json(evals))
}

/// Start an eval
///
/// It runs in the background. Follow its progress with `GET /api/v1/evals/{id}`.
#[utoipa::path(
    post,
    path = "/evals",
    request_body = NewEval,
    responses((status = ACCEPTED, body = Eval))
)]
async fn start_eval(
    State(app): State<AppState>,
    caller: Caller,
    JsonBody(request): JsonBody<NewEval>,
) -> ApiResult<(StatusCode, Json<Eval>)> {
    let eval = app.evals.start(caller, request).await?;
    Ok((StatusCode::ACCEPTED, Json(eval)))
}

/// Get an eval, with its progress or its results
#[utoipa::path(get, path = "/evals/{id}", responses((status = OK, body = Eval)))]
async fn get_eval(State(app): State<AppState>, Path(id): Path<Uuid>) -> ApiResult<Json<Eval>> {
    let eval = app.evals.get(id).await?;
    Ok(Json(eval))
}

/// Delete an eval
///
/// What it cost still counts in the spend totals.
#[utoipa::path(delete, path = "/evals/{id}", responses((status = NO_CONTENT)))]
async fn delete_eval(State(app): State<AppState>, Path(id): Path<Uuid>) -> ApiResult<StatusCode> {
    app.evals.delete(id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the result of each case in an eval, failures first
///
/// The response is 404 for an eval of held-out cases, which keeps only its totals.
#[utoipa::path(
    get,
    path = "/evals/{id}/cases",
    params(PageParams),
    responses((status = OK, body = Page<CaseResult>))
)]
async fn list_case_results(
    State(app): State<AppState>,
    Path(id): Path<Uuid>,
    Query(paging): Query<PageParams>,
) -> ApiResult<Json<Page<CaseResult>>> {
    let limit = paging.limit()?;
    let results = app.evals.case_results(id, paging.cursor(), limit).await?;
    Ok(Json(results))
}

/// Stop an eval
///
/// It keeps the results so far, unless it ran held-out cases.
#[utoipa::path(post, path = "/evals/{id}/stop", responses((status = OK, body = Eval)))]
async fn stop_eval(State(app): State<AppState>, Path(id): Path<Uuid>) -> ApiResult<Json<Eval>> {
    let eval = app.evals.stop(id).await?;
    Ok(Json(eval))
}
