//! `providers` and `presets`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Model, Page, Preset, Provider, RouteOffer, Validation, WorkerLogin};
use waypost_core::field;
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, JsonObject, MAX_BODY_BYTES, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_providers, add_provider))
        .routes(routes!(get_provider, change_provider, delete_provider))
        .routes(routes!(get_worker_login))
        .routes(routes!(validate_provider))
        .routes(routes!(list_provider_models))
        .routes(routes!(test_provider))
        .routes(routes!(list_route_offers))
        .routes(routes!(list_presets))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Saving {
    /// Whether it is tried before it is saved.
    pub validate: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Probing {
    /// `true` also finds out whether each chat model calls tools.
    #[serde(default)]
    tools: bool,
}

#[derive(ToSchema)]
#[expect(
    dead_code,
    reason = "it describes a body whose two parts are read apart, so that errors name their field"
)]
struct NewProvider {
    #[serde(flatten)]
    provider: Provider,
    /// The system routes to join, out of those that `route-offers` lists. Left out, they are those without a warning.
    join_routes: Option<Vec<String>>,
}

/// List providers
#[utoipa::path(get, path = "/providers", responses((status = OK, body = Page<Provider>)))]
async fn list_providers(State(app): AppState) -> Reply<Page<Provider>> {
    Ok(whole(app.gateway.providers().await?))
}

/// Probe a provider, and add it if it answers
#[utoipa::path(post, path = "/providers", params(Saving), request_body = NewProvider,
    responses((status = CREATED, body = Provider)))]
async fn add_provider(
    State(app): AppState,
    caller: Caller,
    Query(saving): Query<Saving>,
    JsonObject(mut body): JsonObject<MAX_BODY_BYTES>,
) -> Created<Provider> {
    let join_routes: Option<Vec<String>> = field::read(
        "join_routes",
        body.remove("join_routes").unwrap_or_default(),
    )?;
    let provider = field::strictly(body.into())?;
    let probe = saving.validate != Some(false);
    Ok(created(
        app.gateway
            .add_provider(&caller, provider, join_routes.as_deref(), probe)
            .await?,
    ))
}

/// List the system routes that a provider could join, without saving it or sending anything to it
#[utoipa::path(post, path = "/route-offers", request_body = Provider, responses((status = OK, body = Page<RouteOffer>)))]
async fn list_route_offers(
    State(app): AppState,
    Body(provider): Body<Provider>,
) -> Reply<Page<RouteOffer>> {
    Ok(whole(app.gateway.route_offers(provider).await?))
}

/// Get a provider
#[utoipa::path(get, path = "/providers/{name}", responses((status = OK, body = Provider)))]
async fn get_provider(State(app): AppState, Path(name): Path<String>) -> Reply<Provider> {
    Ok(Json(app.gateway.provider(&name).await?))
}

/// Change the given fields of a provider. A new address, key or model is probed first
#[utoipa::path(patch, path = "/providers/{name}", params(Saving), request_body = Object,
    responses((status = OK, body = Provider)))]
async fn change_provider(
    State(app): AppState,
    caller: Caller,
    Path(name): Path<String>,
    Query(saving): Query<Saving>,
    patch: Patch,
) -> Reply<Provider> {
    Ok(app
        .gateway
        .change_provider(
            &caller,
            &name,
            |saved| patch.apply(saved),
            saving.validate != Some(false),
        )
        .await
        .map(Json)?)
}

/// Delete a provider that is on no route
#[utoipa::path(delete, path = "/providers/{name}", responses((status = NO_CONTENT)))]
async fn delete_provider(
    State(app): AppState,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.gateway.delete_provider(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Probe a provider without saving it
#[utoipa::path(post, path = "/providers/validate", params(Probing), request_body = Provider,
    responses((status = OK, body = Validation)))]
async fn validate_provider(
    State(app): AppState,
    caller: Caller,
    Query(probing): Query<Probing>,
    Body(provider): Body<Provider>,
) -> Reply<Validation> {
    Ok(Json(
        app.gateway
            .validate(&caller, provider, probing.tools)
            .await?,
    ))
}

/// Ask a provider, saved or not, which models it has
#[utoipa::path(post, path = "/providers/models", request_body = Provider, responses((status = OK, body = Page<Model>)))]
async fn list_provider_models(
    State(app): AppState,
    Body(provider): Body<Provider>,
) -> Reply<Page<Model>> {
    Ok(whole(app.gateway.list_models(provider).await?))
}

/// Probe a saved provider
#[utoipa::path(post, path = "/providers/{name}/test", params(Probing), responses((status = OK, body = Validation)))]
async fn test_provider(
    State(app): AppState,
    caller: Caller,
    Query(probing): Query<Probing>,
    Path(name): Path<String>,
) -> Reply<Validation> {
    Ok(Json(
        app.gateway
            .test_provider(&caller, &name, probing.tools)
            .await?,
    ))
}

/// List the brands that Waypost can fill a provider in for
#[utoipa::path(get, path = "/presets", responses((status = OK, body = Page<Preset>)))]
async fn list_presets(State(app): AppState) -> Reply<Page<Preset>> {
    Ok(whole(app.gateway.presets().await?))
}

/// The command that signs Claude Code in, for the `claude-code` providers that you add
#[utoipa::path(get, path = "/worker-login", responses((status = OK, body = WorkerLogin)))]
async fn get_worker_login(State(app): AppState, caller: Caller) -> Json<WorkerLogin> {
    Json(app.gateway.worker_login(&caller))
}
