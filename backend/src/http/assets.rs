//! The frontend's files, built into the binary. Their path holds a hash of them all, so browsers keep them for good.

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::Shared;

pub const FOLDER: &str = concat!("/assets/", env!("WAYPOST_ASSETS_VERSION"));

struct Asset {
    name: &'static str,
    plain: &'static [u8],
    /// By encoding, the smaller first.
    packed: [(&'static str, &'static [u8]); 2],
}

macro_rules! asset {
    ($name:literal) => {
        Asset {
            name: $name,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name)),
            packed: [
                ("br", include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".br"))),
                ("gzip", include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz"))),
            ],
        }
    };
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

impl Asset {
    fn media_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript",
            Some("svg") => "image/svg+xml",
            Some("wasm") => "application/wasm",
            _ => "application/octet-stream",
        }
    }

    /// An offer with a weight, which no browser sends, is left to the compression layer.
    fn serve(&self, request: &HeaderMap) -> Response {
        let offers = request.get(header::ACCEPT_ENCODING).and_then(|offers| offers.to_str().ok()).unwrap_or_default();
        let headers = [
            (header::CONTENT_TYPE, self.media_type()),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
            (header::VARY, "accept-encoding"),
        ];
        match self.packed.iter().find(|(encoding, _)| offers.split(',').any(|offer| offer.trim() == *encoding)) {
            Some(&(encoding, bytes)) => (headers, [(header::CONTENT_ENCODING, encoding)], bytes).into_response(),
            None => (headers, self.plain).into_response(),
        }
    }
}

pub fn routes() -> Router<Shared> {
    ASSETS.iter().fold(Router::new(), |router, asset| {
        router.route(&format!("{FOLDER}/{}", asset.name), get(async move |request: HeaderMap| asset.serve(&request)))
    })
}
