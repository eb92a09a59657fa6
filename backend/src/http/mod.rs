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

use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tower::util::MapResponseLayer;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::decompression::RequestDecompressionLayer;

use crate::app::App;
use crate::error::{Error, Kind, Result};

type Shared = Arc<App>;
type AppState = State<Shared>;

pub fn router(app: Shared) -> Router {
    let own = api::groups()
        .fold(Router::from(monitoring::routes()), Router::merge)
        .merge(description::routes())
        .merge(pages::routes())
        .merge(assets::routes())
        .route_service("/mcp", crate::mcp::service(app.clone()))
        .fallback(pages::shell);
    let wrong_method = async || Error::new(Kind::WrongMethod, "This endpoint has no such method.");
    let [calls, decisions, own] = [openai::endpoints().into(), systemone::endpoints().into(), own]
        .map(|router| router.method_not_allowed_fallback(wrong_method));

    // One `layer` for each router, outermost first: at every further one, a request would clone and box all below it.
    let guarded = (
        CatchPanicLayer::custom(|_| Error::internal("a handler panicked").into_response()),
        from_fn_with_state(app.clone(), admit),
    );
    let unpacked = (guarded.clone(), RequestDecompressionLayer::new().pass_through_unaccepted(true));
    let reworded = MapResponseLayer::new(openai::reword_error);
    let site = (calls.layer((MapResponseLayer::new(headers::secure), reworded, unpacked.clone())))
        .merge(decisions.layer((MapResponseLayer::new(headers::secure), unpacked)))
        .merge(own.layer((MapResponseLayer::new(headers::secure), CompressionLayer::new(), guarded)))
        .with_state(app.clone());
    match app.config.prefix() {
        "" => site,
        // Some proxies pass the prefix on, and some take it off.
        prefix => Router::new().nest_service(prefix, site.clone()).fallback_service(site),
    }
}

async fn admit(State(app): AppState, request: Request, next: Next) -> Result<Response> {
    let uri = request.uri().clone();
    outage::refuse(&app, uri.path(), pin!(guard::guard(&app, request, next))).await
}
