//! Serves the frontend's files, which are built into the binary.

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use waypost_core::frontend::{Asset, Frontend};

use super::Shared;

pub fn routes(frontend: &'static Frontend) -> Router<Shared> {
    let mut router = Router::new();
    for asset in frontend.assets {
        let path = format!("{}/{}", frontend.folder, asset.name);
        router = router.route(
            &path,
            get(async move |request: HeaderMap| serve(asset, &request)),
        );
    }
    router
}

/// An encoding that is offered with a weight, as no browser does, is left to the compression layer.
fn serve(asset: &Asset, request: &HeaderMap) -> Response {
    let offers = request
        .get(header::ACCEPT_ENCODING)
        .and_then(|offers| offers.to_str().ok())
        .unwrap_or_default();
    let headers = [
        (header::CONTENT_TYPE, media_type(asset.name)),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    for (encoding, bytes) in [("br", asset.brotli), ("gzip", asset.gzip)] {
        if offers.split(',').any(|offer| offer.trim() == encoding) {
            return (headers, [(header::CONTENT_ENCODING, encoding)], bytes).into_response();
        }
    }
    (headers, asset.plain).into_response()
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
