//! What supervisors and Prometheus ask for.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use chrono::Utc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_core::error::Error;
use waypost_store::db;

use super::{AppState, Shared};
use crate::http::reply::Result;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(metrics))
}

/// Whether the process is serving
#[utoipa::path(get, path = "/healthz", security(), responses((status = OK, body = str)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Whether the database answers, and the ledger can be written
#[utoipa::path(get, path = "/readyz", security(), responses((status = OK, body = str)))]
async fn readiness(State(app): AppState) -> Result<&'static str> {
    if !db::is_reachable(&app.pool).await {
        return Err(Error::unreachable().into());
    }
    app.runs.require_writable_ledger()?;
    Ok("ok\n")
}

/// Spend, steps, tokens and latency, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = str)))]
async fn metrics(State(app): AppState) -> Result<impl IntoResponse> {
    let spend = waypost_ledger::spend(&app.pool, Utc::now()).await?;
    app.metrics
        .set_ledger_writable(app.runs.require_writable_ledger().is_ok());
    let text = app.metrics.render(
        &spend,
        app.runs.kill_switch().await?.engaged,
        &app.decisions.status().await?,
        &app.gateway.outages(),
    )?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text,
    ))
}
