//! The endpoints that report spend. An admin sees everyone's, and anyone else sees their own.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use chrono::Utc;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Page, Run, Spend, SpendBy, SpendHour, SpendMonth};
use waypost_core::error::{Error, Result};
use waypost_ledger::Window;
use waypost_store::auth::Caller;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::Query;
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(get_spend))
        .routes(endpoints!(list_spend_hours))
        .routes(endpoints!(get_spend_month))
        .routes(endpoints!(list_dearest_runs))
        .routes(endpoints!(export_spend))
}

/// Get the spend of the current UTC day and month
///
/// An admin sees everyone's spend. Anyone else sees their own, with their spending cap as the
/// month's limit.
#[utoipa::path(get, path = "/spend", responses((status = OK, body = Spend)))]
async fn get_spend(State(app): State<AppState>, caller: Caller) -> ApiResult<Json<Spend>> {
    let now = Utc::now();
    let spend = match caller.owner_filter() {
        Some(member) => waypost_ledger::own_spend(&app.pool, member, caller.cap_usd, now).await?,
        None => waypost_ledger::spend(&app.pool, now).await?,
    };
    Ok(Json(spend))
}

/// List the spend and the number of provider requests in each of the last 48 hours
///
/// The oldest hour comes first. An admin sees everyone's spend, and anyone else sees their own.
#[utoipa::path(get, path = "/spend/hours", responses((status = OK, body = Page<SpendHour>)))]
async fn list_spend_hours(
    State(app): State<AppState>,
    caller: Caller,
) -> ApiResult<Json<Page<SpendHour>>> {
    let hours = waypost_ledger::recent_hours(&app.pool, caller.owner_filter(), Utc::now()).await?;
    Ok(Json(Page::from(hours)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MonthParams {
    /// The month, such as `2026-12`. The default is the current UTC month.
    month: Option<String>,
}

impl MonthParams {
    fn window(&self) -> Result<Window> {
        let Some(month) = &self.month else {
            return Ok(Window::month(Utc::now()));
        };
        Window::named_month(month)
            .ok_or_else(|| Error::invalid("month", "Write the month like 2026-12."))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct GroupParams {
    /// What to group the spend by.
    by: Option<SpendBy>,
}

/// Get a month's spend for each day, grouped by model, agent, route, member or key
///
/// An admin sees everyone's spend, and anyone else sees their own.
#[utoipa::path(
    get,
    path = "/spend/month",
    params(MonthParams, GroupParams),
    responses((status = OK, body = SpendMonth))
)]
async fn get_spend_month(
    State(app): State<AppState>,
    caller: Caller,
    Query(month): Query<MonthParams>,
    Query(group): Query<GroupParams>,
) -> ApiResult<Json<SpendMonth>> {
    let member = caller.owner_filter();
    let month = month.window()?;
    let group_by = group.by.unwrap_or_default();
    let spend =
        waypost_ledger::month_report(&app.pool, member, month, group_by, Utc::now()).await?;
    Ok(Json(spend))
}

/// List your ten most expensive runs in a month
#[utoipa::path(
    get,
    path = "/spend/runs",
    params(MonthParams),
    responses((status = OK, body = Page<Run>))
)]
async fn list_dearest_runs(
    State(app): State<AppState>,
    caller: Caller,
    Query(month): Query<MonthParams>,
) -> ApiResult<Json<Page<Run>>> {
    let month = month.window()?;
    let runs = app.runs.most_expensive(caller.run_reader(), month).await?;
    Ok(Json(Page::from(runs)))
}

/// Export a month's spend as CSV
///
/// There is a row for each combination of day, purpose, agent, route, provider and model. An admin
/// gets everyone's spend, and anyone else gets their own.
#[utoipa::path(
    get,
    path = "/spend/export",
    params(MonthParams),
    responses((status = OK, body = str, content_type = "text/csv"))
)]
async fn export_spend(
    State(app): State<AppState>,
    caller: Caller,
    Query(month): Query<MonthParams>,
) -> ApiResult<impl IntoResponse> {
    let month = month.window()?;
    let csv = waypost_ledger::month_csv(&app.pool, caller.owner_filter(), month).await?;

    let month_name = month.start.format("%Y-%m");
    let disposition = format!("attachment; filename=waypost-spend-{month_name}.csv");
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    Ok((headers, csv))
}
