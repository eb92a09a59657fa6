//! The frontend's files, built into the binary. Their path holds a hash of them all, so browsers keep them for good.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::Shared;

pub const FOLDER: &str = concat!("/assets/", env!("WAYPOST_ASSETS_VERSION"));

macro_rules! asset {
    ($name:literal, $media_type:literal) => {
        ($name, $media_type, include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name)))
    };
}

static ASSETS: [(&str, &str, &[u8]); 6] = [
    asset!("app.css", "text/css; charset=utf-8"),
    asset!("app.js", "text/javascript"),
    asset!("app_bg.wasm", "application/wasm"),
    asset!("boot.js", "text/javascript"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("theme.js", "text/javascript"),
];

pub fn routes() -> Router<Shared> {
    ASSETS.iter().fold(Router::new(), |router, &(name, media_type, bytes)| {
        let headers =
            [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "public, max-age=31536000, immutable")];
        router.route(&format!("{FOLDER}/{name}"), get((headers, bytes)))
    })
}
