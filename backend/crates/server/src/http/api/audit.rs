//! `audit`

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{AuditEntry, Page};
use waypost_store::db::audit;

use super::Reply;
use crate::http::extract::{Paging, Query};
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only changes to this kind of object, such as `route`.
    kind: Option<String>,
}

/// List the changes of configuration, newest first
#[utoipa::path(get, path = "/audit", params(Filter, Paging), responses((status = OK, body = Page<AuditEntry>)))]
async fn list_changes(
    State(app): AppState,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<AuditEntry>> {
    Ok(Json(
        audit::list(
            &app.pool,
            filter.kind.as_deref(),
            paging.cursor.as_deref(),
            paging.limit()?,
        )
        .await?,
    ))
}
