//! `configuration`

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Difference, Page};

use super::{Reply, download, whole};
use crate::auth::Caller;
use crate::configuration::{self, MAX_BYTES};
use crate::error::Result;
use crate::http::extract::{Query, Raw};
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
}

/// Providers, routes, agents, skills and budgets as TOML, with refs and no secret values
#[utoipa::path(get, path = "/configuration", responses((status = OK, body = str, content_type = "application/toml")))]
async fn export_configuration(State(app): AppState) -> Result<Response> {
    Ok(download("application/toml", "waypost.toml", configuration::export(&app.pool).await?))
}

/// Apply such a file, whole or not at all. The reply is the difference that it makes
#[utoipa::path(put, path = "/configuration", params(Trial), request_body(content = str, content_type = "application/toml"),
               responses((status = OK, body = Page<Difference>)))]
async fn apply_configuration(
    State(app): AppState,
    by: Caller,
    Query(trial): Query<Trial>,
    file: Raw<MAX_BYTES>,
) -> Reply<Page<Difference>> {
    let (change, differences) = configuration::stage(&app.pool, &by.actor(), &by, &file.0).await?;
    if !trial.dry_run {
        app.gateway.commit(change).await?;
    }
    Ok(whole(differences))
}
