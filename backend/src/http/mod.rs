//! The HTTP server. Handlers translate between HTTP and the modules above, and hold no policy and no SQL.

mod api;
mod assets;
mod extract;
mod guard;
mod headers;
mod monitoring;
mod pages;
mod reply;

use std::sync::Arc;

use axum::extract::State;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;

use crate::app::App;
use crate::error::{Error, Kind};

type Shared = Arc<App>;
type AppState = State<Shared>;

pub fn router(app: Shared) -> Router {
    let (endpoints, description) = api::endpoints();
    let site = endpoints
        .route("/api/openapi.json", get(Json(description)))
        .merge(pages::routes())
        .merge(assets::routes())
        .method_not_allowed_fallback(async || Error::new(Kind::WrongMethod, "This endpoint has no such method."))
        .fallback(pages::shell)
        .layer(from_fn_with_state(app.clone(), guard::guard))
        .layer(CatchPanicLayer::custom(|_| Error::internal("a handler panicked").into_response()))
        .layer(map_response(headers::secure))
        .layer(CompressionLayer::new())
        .with_state(app.clone());
    match app.config.prefix() {
        "" => site,
        // Some proxies pass the prefix on, and some take it off.
        prefix => Router::new().nest_service(prefix, site.clone()).fallback_service(site),
    }
}
