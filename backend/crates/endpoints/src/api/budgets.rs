//! The endpoints for the daily and the monthly budget.

use axum::Json;
use axum::extract::State;
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Budgets, Spend};
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Patch};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(endpoints!(get_budgets, set_budgets, change_budgets))
}

/// Get the budgets for the UTC day and month, with the spend in each
#[utoipa::path(get, path = "/budgets", responses((status = OK, body = Spend)))]
async fn get_budgets(State(app): State<AppState>) -> ApiResult<Json<Spend>> {
    let spend = waypost_ledger::spend(&app.pool, Utc::now()).await?;
    Ok(Json(spend))
}

/// Set both budgets
///
/// A budget only causes warnings, and never blocks a request.
#[utoipa::path(
    put,
    path = "/budgets",
    request_body = Budgets,
    responses((status = OK, body = Spend))
)]
async fn set_budgets(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(budgets): JsonBody<Budgets>,
) -> ApiResult<Json<Spend>> {
    waypost_ledger::change_budgets(&app.pool, &actor, |_saved| Ok(budgets)).await?;
    let spend = waypost_ledger::spend(&app.pool, Utc::now()).await?;
    Ok(Json(spend))
}

/// Update the budgets
///
/// A budget that you leave out stays as it is.
#[utoipa::path(
    patch,
    path = "/budgets",
    request_body = Object,
    responses((status = OK, body = Spend))
)]
async fn change_budgets(
    State(app): State<AppState>,
    actor: Actor,
    patch: Patch,
) -> ApiResult<Json<Spend>> {
    waypost_ledger::change_budgets(&app.pool, &actor, |saved| patch.apply(saved)).await?;
    let spend = waypost_ledger::spend(&app.pool, Utc::now()).await?;
    Ok(Json(spend))
}
