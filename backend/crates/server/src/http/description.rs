//! Completes the OpenAPI description that the handlers generate, and serves it, also as a page.

use std::sync::LazyLock;

use axum::extract::State;
use axum::http::Method;
use axum::routing::get;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder, Server};
use waypost_api::{ErrorReply, SpendBy};
use waypost_store::auth::Access;

use super::openai::OpenAiError;
use super::{AppState, Shared, api, monitoring, openai, reference, systemone};

#[derive(OpenApi)]
#[openapi(info(title = "Waypost"), components(schemas(ErrorReply, OpenAiError, SpendBy)), security(("bearer" = [])))]
struct Description;

/// It takes about 5 MB, and most servers are never asked for it.
static DESCRIPTION: LazyLock<utoipa::openapi::OpenApi> = LazyLock::new(|| {
    let parts = api::groups().chain([
        monitoring::routes(),
        openai::endpoints(),
        systemone::endpoints(),
    ]);
    complete(parts.fold(Description::openapi(), |all, part| {
        all.merge_from(part.into_openapi())
    }))
});

pub fn routes() -> Router<Shared> {
    let page = async |State(app): AppState| reference::page(&app, &DESCRIPTION);
    let document = async |State(app): AppState| {
        let mut description = DESCRIPTION.clone();
        description.servers = Some(app.config.prefix())
            .filter(|prefix| !prefix.is_empty())
            .map(|prefix| vec![Server::new(prefix)]);
        Json(description)
    };
    Router::new()
        .route("/api/openapi.json", get(document))
        .route("/api/docs", get(page))
}

/// Adds what every endpoint has: a group, who may call it, and its errors.
fn complete(mut description: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("bearer", bearer);
    for (path, item) in &mut description.paths.paths {
        let (group, error) = match path.split('/').collect::<Vec<_>>()[1..] {
            ["v1", "systemone"] => ("decide", "ErrorReply"),
            ["v1", ..] => ("OpenAI's protocol", "OpenAiError"),
            ["api", "v1", collection, ..] => (collection, "ErrorReply"),
            _ => ("monitoring", "ErrorReply"),
        };
        let error = Content::new(Some(Ref::from_schema_name(error)));
        let error = ResponseBuilder::new()
            .description("An error")
            .content("application/json", error)
            .build();
        for (method, operation) in [
            (Method::GET, &mut item.get),
            (Method::POST, &mut item.post),
            (Method::PUT, &mut item.put),
            (Method::PATCH, &mut item.patch),
            (Method::DELETE, &mut item.delete),
        ] {
            let Some(operation) = operation else { continue };
            let needs = format!("Needs {}.", Access::to_endpoint(&method, path).needs());
            operation.tags = Some(vec![group.to_owned()]);
            operation.description = Some(
                operation
                    .description
                    .iter()
                    .chain([&needs])
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            operation
                .responses
                .responses
                .insert("default".to_owned(), error.clone().into());
        }
    }
    description
}
