//! `evals` and `eval-suites`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{
    CaseResult, Eval, EvalCase, ImportedCases, MAX_FILE_BYTES, NewEval, Page, SetPart, Suite,
    SuiteInfo,
};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Paging, Path, Query, Raw, Replacing};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_evals, start_eval))
        .routes(routes!(get_eval, delete_eval))
        .routes(routes!(list_case_results))
        .routes(routes!(stop_eval))
        .routes(routes!(list_suites))
        .routes(routes!(list_cases, import_cases, add_case, delete_set))
        .routes(routes!(delete_case))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// `dev` if left out.
    #[param(inline)]
    part: Option<SetPart>,
}

/// List evals, newest first
#[utoipa::path(get, path = "/evals", params(Paging), responses((status = OK, body = Page<Eval>)))]
async fn list_evals(State(app): AppState, Query(paging): Query<Paging>) -> Reply<Page<Eval>> {
    Ok(Json(
        app.evals
            .list(paging.cursor.as_deref(), paging.limit()?)
            .await?,
    ))
}

/// Run a suite. It goes on by itself
#[utoipa::path(post, path = "/evals", request_body = NewEval, responses((status = ACCEPTED, body = Eval)))]
async fn start_eval(
    State(app): AppState,
    caller: Caller,
    Body(new): Body<NewEval>,
) -> Created<Eval> {
    Ok((
        StatusCode::ACCEPTED,
        Json(app.evals.start(caller, new).await?),
    ))
}

/// Get an eval, with its progress or its figures
#[utoipa::path(get, path = "/evals/{id}", responses((status = OK, body = Eval)))]
async fn get_eval(State(app): AppState, Path(id): Path<Uuid>) -> Reply<Eval> {
    Ok(Json(app.evals.get(id).await?))
}

/// Delete an eval. Its spend stays in the ledger
#[utoipa::path(delete, path = "/evals/{id}", responses((status = NO_CONTENT)))]
async fn delete_eval(State(app): AppState, Path(id): Path<Uuid>) -> Result<StatusCode> {
    app.evals.delete(id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What became of each case of a dev set, failures first
#[utoipa::path(get, path = "/evals/{id}/cases", params(Paging), responses((status = OK, body = Page<CaseResult>)))]
async fn list_case_results(
    State(app): AppState,
    Path(id): Path<Uuid>,
    Query(paging): Query<Paging>,
) -> Reply<Page<CaseResult>> {
    Ok(Json(
        app.evals
            .case_results(id, paging.cursor.as_deref(), paging.limit()?)
            .await?,
    ))
}

/// Stop an eval, and keep its figures so far
#[utoipa::path(post, path = "/evals/{id}/stop", responses((status = OK, body = Eval)))]
async fn stop_eval(State(app): AppState, Path(id): Path<Uuid>) -> Reply<Eval> {
    Ok(Json(app.evals.stop(id).await?))
}

/// List the suites, with their columns, metrics and sets of cases
#[utoipa::path(get, path = "/eval-suites", responses((status = OK, body = Page<SuiteInfo>)))]
async fn list_suites(State(app): AppState) -> Reply<Page<SuiteInfo>> {
    Ok(whole(app.evals.suites().await?))
}

/// List a set's dev cases, or its fixtures
#[utoipa::path(get, path = "/eval-suites/{suite}/{set}", params(Which),
    responses((status = OK, body = Page<EvalCase>)))]
async fn list_cases(
    State(app): AppState,
    Path((suite, set)): Path<(Suite, String)>,
    Query(which): Query<Which>,
) -> Reply<Page<EvalCase>> {
    Ok(whole(
        app.evals
            .shown_cases(suite, &set, which.part.unwrap_or_default())
            .await?,
    ))
}

/// Replace one part of a set with a file of JSON Lines or CSV
#[utoipa::path(put, path = "/eval-suites/{suite}/{set}", params(Which, Replacing),
    request_body(content = str, content_type = "application/octet-stream"), responses((status = OK, body = ImportedCases)))]
async fn import_cases(
    State(app): AppState,
    Path((suite, set)): Path<(Suite, String)>,
    Query(which): Query<Which>,
    Query(replacing): Query<Replacing>,
    Raw(file): Raw<MAX_FILE_BYTES>,
) -> Reply<ImportedCases> {
    Ok(Json(
        app.evals
            .import(
                suite,
                &set,
                which.part.unwrap_or_default(),
                file,
                replacing.if_exists(),
            )
            .await?,
    ))
}

/// Add one dev case: texts by the names of the suite's columns
#[utoipa::path(post, path = "/eval-suites/{suite}/{set}", request_body = Object, responses((status = CREATED, body = EvalCase)))]
async fn add_case(
    State(app): AppState,
    Path((suite, set)): Path<(Suite, String)>,
    Body(fields): Body<waypost_api::Fields>,
) -> Created<EvalCase> {
    Ok(created(app.evals.add_case(suite, &set, fields).await?))
}

/// Delete a set of your own
#[utoipa::path(delete, path = "/eval-suites/{suite}/{set}", responses((status = NO_CONTENT)))]
async fn delete_set(
    State(app): AppState,
    Path((suite, set)): Path<(Suite, String)>,
) -> Result<StatusCode> {
    app.evals.delete_cases(suite, &set, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete one dev case
#[utoipa::path(delete, path = "/eval-suites/{suite}/{set}/{case}", responses((status = NO_CONTENT)))]
async fn delete_case(
    State(app): AppState,
    Path((suite, set, case)): Path<(Suite, String, i64)>,
) -> Result<StatusCode> {
    app.evals.delete_cases(suite, &set, Some(case)).await?;
    Ok(StatusCode::NO_CONTENT)
}
