//! The HTTP server. Handlers translate between HTTP and the modules above, and hold no policy and no SQL.

mod api;
mod assets;
mod description;
mod extract;
mod guard;
mod headers;
mod monitoring;
mod openai;
mod outage;
mod pages;
mod reference;
mod reply;
mod systemone;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::IntoResponse;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::decompression::RequestDecompressionLayer;

use crate::app::App;
use crate::error::{Error, Kind};

type Shared = Arc<App>;
type AppState = State<Shared>;

pub fn router(app: Shared) -> Router {
    let (own, described) = api::endpoints().merge(monitoring::routes()).split_for_parts();
    let (calls, calls_described) = openai::endpoints().split_for_parts();
    let (decisions, decisions_described) = systemone::endpoints().split_for_parts();
    let guarded = |router: Router<Shared>| {
        router
            .method_not_allowed_fallback(async || Error::new(Kind::WrongMethod, "This endpoint has no such method."))
            .layer(from_fn_with_state(app.clone(), guard::guard))
            .layer(from_fn_with_state(app.clone(), outage::refuse))
            .layer(CatchPanicLayer::custom(|_| Error::internal("a handler panicked").into_response()))
    };
    let own = own
        .merge(description::routes([described, calls_described, decisions_described]))
        .merge(pages::routes())
        .merge(assets::routes())
        .route_service("/mcp", crate::mcp::service(app.clone()))
        .fallback(pages::shell);
    let [calls, decisions] = [calls, decisions]
        .map(|router| guarded(router.layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))));
    let site = (calls.layer(map_response(openai::reword_error)))
        .merge(decisions)
        .merge(guarded(own).layer(CompressionLayer::new()))
        .layer(map_response(headers::secure))
        .with_state(app.clone());
    match app.config.prefix() {
        "" => site,
        // Some proxies pass the prefix on, and some take it off.
        prefix => Router::new().nest_service(prefix, site.clone()).fallback_service(site),
    }
}
