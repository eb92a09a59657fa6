//! `configuration`

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::ConfigurationPlan;
use waypost_maintenance::configuration::{self, MAX_BYTES};
use waypost_store::auth::Caller;

use super::{Reply, download};
use crate::http::extract::{Query, Raw};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(export_configuration, apply_configuration))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Trial {
    /// Only give the difference.
    #[serde(default)]
    dry_run: bool,
    /// From the reply to a dry run. The reply is 409 if the file would now do anything else than that showed.
    version: Option<String>,
}

/// Providers, routes, agents, skills and budgets as TOML, with refs and no secret values
#[utoipa::path(get, path = "/configuration", responses((status = OK, body = str, content_type = "application/toml")))]
async fn export_configuration(State(app): AppState) -> Result<Response> {
    Ok(download(
        "application/toml",
        "waypost.toml",
        configuration::export(&app.pool).await?,
    ))
}

/// Apply such a file, whole or not at all. The reply is the difference that it makes
#[utoipa::path(put, path = "/configuration", params(Trial), request_body(content = str, content_type = "application/toml"),
               responses((status = OK, body = ConfigurationPlan)))]
async fn apply_configuration(
    State(app): AppState,
    by: Caller,
    Query(trial): Query<Trial>,
    file: Raw<MAX_BYTES>,
) -> Reply<ConfigurationPlan> {
    let (change, plan) = configuration::stage(&app.pool, &by.actor(), &by, &file.0).await?;
    if let Some(seen) = &trial.version {
        configuration::require_version(&plan, seen)?;
    }
    if !trial.dry_run {
        app.gateway.commit(change).await?;
    }
    Ok(Json(plan))
}
