//! The endpoints under `/api/v1`. Each is registered together with its entry in the OpenAPI description.

mod agents;
mod audit;
mod channels;
mod chats;
mod configuration;
mod decisions;
mod evals;
mod keys;
mod knowledge;
mod me;
mod members;
mod memories;
mod missions;
mod prices;
mod providers;
mod routes;
mod runs;
mod secrets;
mod skills;
mod spend;
mod tiers;
mod tools;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use utoipa_axum::router::OpenApiRouter;
use waypost_api::Page;

use super::Shared;
use crate::http::reply::Result;

type Reply<T> = Result<Json<T>>;
type Created<T> = Result<(StatusCode, Json<T>)>;

/// Each is made when its turn comes, so that whoever wants only the handlers never holds the whole description.
pub fn groups() -> impl Iterator<Item = OpenApiRouter<Shared>> {
    let groups = [
        agents::routes,
        audit::routes,
        channels::routes,
        chats::routes,
        configuration::routes,
        decisions::routes,
        evals::routes,
        keys::routes,
        knowledge::routes,
        me::routes,
        members::routes,
        memories::routes,
        missions::routes,
        prices::routes,
        providers::routes,
        routes::routes,
        runs::routes,
        secrets::routes,
        skills::routes,
        spend::routes,
        tiers::routes,
        tools::routes,
    ];
    groups
        .into_iter()
        .map(|group| OpenApiRouter::new().nest("/api/v1", group()))
}

fn created<T>(made: T) -> (StatusCode, Json<T>) {
    (StatusCode::CREATED, Json(made))
}

/// A list that is short enough to be one page.
fn whole<T>(items: Vec<T>) -> Json<Page<T>> {
    Json(items.into())
}

/// A file that a browser saves, and never shows as a page.
fn download(media_type: &'static str, name: &str, body: impl IntoResponse) -> Response {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let disposition = format!(
        "attachment; filename*=UTF-8''{}",
        utf8_percent_encode(name, ESCAPED)
    );
    (
        [(header::CONTENT_TYPE, media_type)],
        [(header::CONTENT_DISPOSITION, disposition)],
        body,
    )
        .into_response()
}
