//! `prices`

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::Catalogue;
use waypost_gateway::prices::{self, MAX_CATALOGUE_BYTES};
use waypost_store::db::Actor;

use super::Reply;
use crate::http::extract::JsonObject;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_catalogue, import_prices))
        .routes(routes!(update_prices))
}

/// The size and date of the price catalogue
#[utoipa::path(get, path = "/prices", responses((status = OK, body = Catalogue)))]
async fn get_catalogue(State(app): AppState) -> Reply<Catalogue> {
    Ok(Json(app.gateway.catalogue().await?))
}

/// Refresh the catalogue from a file in LiteLLM's format. The reply counts the models that were taken
#[utoipa::path(post, path = "/prices", request_body = Object, responses((status = OK, body = Catalogue)))]
async fn import_prices(
    State(app): AppState,
    by: Actor,
    catalogue: JsonObject<MAX_CATALOGUE_BYTES>,
) -> Reply<Catalogue> {
    Ok(Json(app.gateway.import_prices(&by, &catalogue.0).await?))
}

/// Download the newest catalogue from `WAYPOST_PRICES_URL`, and import it. The reply counts the models that were taken
#[utoipa::path(post, path = "/prices/update", responses((status = OK, body = Catalogue)))]
async fn update_prices(State(app): AppState, by: Actor) -> Reply<Catalogue> {
    let catalogue = prices::download(app.config.prices_url.as_str()).await?;
    Ok(Json(app.gateway.import_prices(&by, &catalogue).await?))
}
