//! `spend`

use axum::Json;
use axum::extract::State;
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Page, Spend, SpendHour};

use super::{Reply, whole};
use crate::http::{AppState, Shared};
use crate::ledger;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_spend)).routes(routes!(list_spend_hours))
}

/// Spend in the current UTC day and month
#[utoipa::path(get, path = "/spend", responses((status = OK, body = Spend)))]
async fn get_spend(State(app): AppState) -> Reply<Spend> {
    ledger::spend(&app.pool, Utc::now()).await.map(Json)
}

/// Steps and spend in each of the last 48 hours, oldest first
#[utoipa::path(get, path = "/spend/hours", responses((status = OK, body = Page<SpendHour>)))]
async fn list_spend_hours(State(app): AppState) -> Reply<Page<SpendHour>> {
    ledger::recent_hours(&app.pool, Utc::now()).await.map(whole)
}
