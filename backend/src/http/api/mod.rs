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
use crate::error::Result;

type Reply<T> = Result<Json<T>>;
type Created<T> = Result<(StatusCode, Json<T>)>;

pub fn endpoints() -> OpenApiRouter<Shared> {
    let v1 = OpenApiRouter::new()
        .merge(agents::routes())
        .merge(audit::routes())
        .merge(channels::routes())
        .merge(chats::routes())
        .merge(configuration::routes())
        .merge(decisions::routes())
        .merge(evals::routes())
        .merge(keys::routes())
        .merge(knowledge::routes())
        .merge(me::routes())
        .merge(members::routes())
        .merge(memories::routes())
        .merge(missions::routes())
        .merge(prices::routes())
        .merge(providers::routes())
        .merge(routes::routes())
        .merge(runs::routes())
        .merge(secrets::routes())
        .merge(skills::routes())
        .merge(spend::routes())
        .merge(tiers::routes())
        .merge(tools::routes());
    OpenApiRouter::new().nest("/api/v1", v1)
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
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED));
    ([(header::CONTENT_TYPE, media_type)], [(header::CONTENT_DISPOSITION, disposition)], body).into_response()
}

fn no_content((): ()) -> StatusCode {
    StatusCode::NO_CONTENT
}
