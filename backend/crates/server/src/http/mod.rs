//! The HTTP server. Handlers translate between HTTP and the modules above, and hold no policy and no SQL.

mod api;
mod assets;
mod body;
mod client_address;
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
mod server;
mod systemone;

use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tower::ServiceExt;
use tower::util::MapResponseLayer;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::decompression::RequestDecompressionLayer;
use waypost_core::error::{Error, Kind};
use waypost_core::frontend::Frontend;

use self::extract::{MAX_BODY_BYTES, Raw};
use self::reply::{ApiError, Result};
pub use self::server::Server;
use crate::app::App;

/// What every handler can reach.
#[derive(Clone)]
struct Shared {
    app: Arc<App>,
    frontend: &'static Frontend,
}

impl Deref for Shared {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

type AppState = State<Shared>;

fn router(app: Shared) -> Router {
    // The body is read here, so that it takes its share of the memory for bodies.
    let mcp_service = crate::mcp::service(app.app.clone());
    let mcp = async move |parts: Parts, Raw(body): Raw<MAX_BODY_BYTES>| {
        // The clone shares the bytes, so the share is held until the reply is ready.
        mcp_service
            .oneshot(Request::from_parts(
                parts,
                axum::body::Body::from(body.clone()),
            ))
            .await
            .into_response()
    };
    let own = api::groups()
        .fold(Router::from(monitoring::routes()), Router::merge)
        .merge(description::routes())
        .merge(pages::routes())
        .merge(assets::routes(app.frontend))
        .route("/mcp", any(mcp))
        .fallback(pages::shell);
    let wrong_method = async || {
        ApiError(Error::new(
            Kind::WrongMethod,
            "This endpoint has no such method.",
        ))
    };
    let [calls, decisions, own] = [
        openai::endpoints().into(),
        systemone::endpoints().into(),
        own,
    ]
    .map(|router| router.method_not_allowed_fallback(wrong_method));

    // One `layer` for each router, outermost first: at every further one, a request would clone and box all below it.
    let guarded = (
        CatchPanicLayer::custom(|_| {
            ApiError(Error::internal("a handler panicked")).into_response()
        }),
        from_fn_with_state(app.clone(), admit),
    );
    let unpacked = (
        guarded.clone(),
        RequestDecompressionLayer::new().pass_through_unaccepted(true),
    );
    let reworded = MapResponseLayer::new(openai::reword_error);
    let site = (calls.layer((
        MapResponseLayer::new(headers::secure),
        reworded,
        unpacked.clone(),
    )))
    .merge(decisions.layer((MapResponseLayer::new(headers::secure), unpacked)))
    .merge(own.layer((
        MapResponseLayer::new(headers::secure),
        CompressionLayer::new(),
        guarded,
    )))
    .with_state(app.clone());
    match app.config.prefix() {
        "" => site,
        // Some proxies pass the prefix on, and some take it off.
        prefix => Router::new()
            .nest_service(prefix, site.clone())
            .fallback_service(site),
    }
}

async fn admit(State(app): AppState, request: Request, next: Next) -> Result<Response> {
    let uri = request.uri().clone();
    let response =
        outage::refuse(&app, uri.path(), pin!(guard::guard(&app, request, next))).await?;
    if response
        .extensions()
        .get::<Error>()
        .is_some_and(|error| error.kind == Kind::DiskFull)
    {
        app.runs.note_full_disk();
    }
    Ok(response)
}
