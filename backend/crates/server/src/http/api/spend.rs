//! `spend` and `budgets`

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use chrono::Utc;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Budgets, Page, Run, Spend, SpendBy, SpendHour, SpendMonth};
use waypost_core::error::Error;
use waypost_ledger::Window;
use waypost_store::auth::Caller;
use waypost_store::db::Actor;

use super::{Reply, whole};
use crate::http::extract::{Body, Patch, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_spend))
        .routes(routes!(list_spend_hours))
        .routes(routes!(get_spend_month))
        .routes(routes!(list_dearest_runs))
        .routes(routes!(export_spend))
        .routes(routes!(get_budgets, set_budgets, change_budgets))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Month {
    /// Such as `2026-12`; the current UTC month if left out.
    month: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Grouping {
    by: Option<SpendBy>,
}

impl Month {
    fn window(&self) -> Result<Window> {
        let window = self
            .month
            .as_deref()
            .map_or(Some(Window::month(Utc::now())), Window::named_month);
        Ok(window.ok_or_else(|| Error::invalid("month", "Write the month like 2026-12."))?)
    }
}

/// Spend in the current UTC day and month
///
/// Under `spend`, an admin sees everyone's and anyone else their own, with their cap as the month's limit.
#[utoipa::path(get, path = "/spend", responses((status = OK, body = Spend)))]
async fn get_spend(State(app): AppState, caller: Caller) -> Reply<Spend> {
    match caller.sees_only() {
        Some(own) => Ok(
            waypost_ledger::own_spend(&app.pool, own, caller.cap_usd, Utc::now())
                .await
                .map(Json)?,
        ),
        None => Ok(waypost_ledger::spend(&app.pool, Utc::now())
            .await
            .map(Json)?),
    }
}

/// Steps and spend in each of the last 48 hours, oldest first
#[utoipa::path(get, path = "/spend/hours", responses((status = OK, body = Page<SpendHour>)))]
async fn list_spend_hours(State(app): AppState, caller: Caller) -> Reply<Page<SpendHour>> {
    Ok(whole(
        waypost_ledger::recent_hours(&app.pool, caller.sees_only(), Utc::now()).await?,
    ))
}

/// A month's spend, day by day, for each model, agent, route, member or key
#[utoipa::path(get, path = "/spend/month", params(Month, Grouping), responses((status = OK, body = SpendMonth)))]
async fn get_spend_month(
    State(app): AppState,
    caller: Caller,
    Query(month): Query<Month>,
    Query(grouping): Query<Grouping>,
) -> Reply<SpendMonth> {
    Ok(waypost_ledger::month(
        &app.pool,
        caller.sees_only(),
        month.window()?,
        grouping.by.unwrap_or_default(),
        Utc::now(),
    )
    .await
    .map(Json)?)
}

/// Your ten dearest runs of a month
#[utoipa::path(get, path = "/spend/runs", params(Month), responses((status = OK, body = Page<Run>)))]
async fn list_dearest_runs(
    State(app): AppState,
    caller: Caller,
    Query(month): Query<Month>,
) -> Reply<Page<Run>> {
    Ok(whole(
        app.runs
            .dearest(caller.run_reader(), month.window()?)
            .await?,
    ))
}

/// A month's spend as CSV: a row for each day, purpose, agent, route, provider and model
#[utoipa::path(get, path = "/spend/export", params(Month), responses((status = OK, body = str, content_type = "text/csv")))]
async fn export_spend(
    State(app): AppState,
    caller: Caller,
    Query(month): Query<Month>,
) -> Result<impl IntoResponse> {
    let month = month.window()?;
    let disposition = format!(
        "attachment; filename=waypost-spend-{}.csv",
        month.start.format("%Y-%m")
    );
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    Ok((
        headers,
        waypost_ledger::csv(&app.pool, caller.sees_only(), month).await?,
    ))
}

/// The limits for the UTC day and month, with the spend in each
#[utoipa::path(get, path = "/budgets", responses((status = OK, body = Spend)))]
async fn get_budgets(State(app): AppState) -> Reply<Spend> {
    Ok(Json(waypost_ledger::spend(&app.pool, Utc::now()).await?))
}

/// Set both limits. They warn, and never block a request
#[utoipa::path(put, path = "/budgets", request_body = Budgets, responses((status = OK, body = Spend)))]
async fn set_budgets(state: AppState, by: Actor, Body(budgets): Body<Budgets>) -> Reply<Spend> {
    waypost_ledger::change_budgets(&state.pool, &by, |_| Ok(budgets)).await?;
    get_budgets(state).await
}

/// Change the given limits, and keep the other
#[utoipa::path(patch, path = "/budgets", request_body = Object, responses((status = OK, body = Spend)))]
async fn change_budgets(state: AppState, by: Actor, patch: Patch) -> Reply<Spend> {
    waypost_ledger::change_budgets(&state.pool, &by, |saved| patch.apply(saved)).await?;
    get_budgets(state).await
}
