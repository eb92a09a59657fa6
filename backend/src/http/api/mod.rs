//! The endpoints under `/api/v1`. Each is registered together with its entry in the OpenAPI description.

mod agents;
mod chats;
mod keys;
mod prices;
mod providers;
mod routes;
mod runs;
mod secrets;
mod spend;

use axum::http::StatusCode;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{ErrorReply, Page, SpendBy};

use super::{Shared, monitoring};
use crate::error::Result;

type Reply<T> = Result<Json<T>>;
type Created<T> = Result<(StatusCode, Json<T>)>;

#[derive(OpenApi)]
#[openapi(info(title = "Waypost"), components(schemas(ErrorReply, SpendBy)), security(("bearer" = [])))]
struct Description;

pub fn endpoints() -> (Router<Shared>, utoipa::openapi::OpenApi) {
    let v1 = OpenApiRouter::new()
        .merge(agents::routes())
        .merge(chats::routes())
        .merge(keys::routes())
        .merge(prices::routes())
        .merge(providers::routes())
        .merge(routes::routes())
        .merge(runs::routes())
        .merge(secrets::routes())
        .merge(spend::routes());
    let all = OpenApiRouter::with_openapi(Description::openapi()).nest("/api/v1", v1).merge(monitoring::routes());
    let (router, mut description) = all.split_for_parts();

    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let error = Content::new(Some(Ref::from_schema_name("ErrorReply")));
    let error = ResponseBuilder::new().description("An error").content("application/json", error).build();
    for path in description.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    (router, description)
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
