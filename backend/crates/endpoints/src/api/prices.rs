//! The endpoints that read and refresh the catalogue of model prices.

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::Catalogue;
use waypost_gateway::prices::{self, MAX_CATALOGUE_BYTES};
use waypost_store::db::Actor;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::JsonObject;
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(get_catalogue, import_prices))
        .routes(endpoints!(update_prices))
}

/// Get the size and the date of the price catalogue
#[utoipa::path(get, path = "/prices", responses((status = OK, body = Catalogue)))]
async fn get_catalogue(State(app): State<AppState>) -> ApiResult<Json<Catalogue>> {
    let catalogue = app.gateway.price_catalogue().await?;
    Ok(Json(catalogue))
}

/// Import model prices from a file
///
/// Send a file in LiteLLM's format as the request body. The response counts the imported models.
#[utoipa::path(
    post,
    path = "/prices",
    request_body = Object,
    responses((status = OK, body = Catalogue))
)]
async fn import_prices(
    State(app): State<AppState>,
    actor: Actor,
    JsonObject(file): JsonObject<MAX_CATALOGUE_BYTES>,
) -> ApiResult<Json<Catalogue>> {
    let imported = app.gateway.import_prices(&actor, &file).await?;
    Ok(Json(imported))
}

/// Download and import the latest model prices
///
/// They come from `WAYPOST_PRICES_URL`. The response counts the imported models.
#[utoipa::path(post, path = "/prices/update", responses((status = OK, body = Catalogue)))]
async fn update_prices(State(app): State<AppState>, actor: Actor) -> ApiResult<Json<Catalogue>> {
    let file = prices::download(app.config.prices_url.as_str()).await?;
    let imported = app.gateway.import_prices(&actor, &file).await?;
    Ok(Json(imported))
}
