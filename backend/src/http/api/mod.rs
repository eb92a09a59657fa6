//! The endpoints under `/api/v1`. Each is registered together with its entry in the OpenAPI description.

mod agents;
mod audit;
mod chats;
mod keys;
mod me;
mod members;
mod prices;
mod providers;
mod routes;
mod runs;
mod secrets;
mod spend;

use axum::Json;
use axum::http::StatusCode;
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
        .merge(chats::routes())
        .merge(keys::routes())
        .merge(me::routes())
        .merge(members::routes())
        .merge(prices::routes())
        .merge(providers::routes())
        .merge(routes::routes())
        .merge(runs::routes())
        .merge(secrets::routes())
        .merge(spend::routes());
    OpenApiRouter::new().nest("/api/v1", v1)
}

fn created<T>(made: T) -> (StatusCode, Json<T>) {
    (StatusCode::CREATED, Json(made))
}

/// A list that is short enough to be one page.
fn whole<T>(items: Vec<T>) -> Json<Page<T>> {
    Json(items.into())
}

fn no_content((): ()) -> StatusCode {
    StatusCode::NO_CONTENT
}
