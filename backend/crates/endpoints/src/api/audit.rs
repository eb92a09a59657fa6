//! The endpoint that reads the audit trail.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{AuditEntry, Page};
use waypost_store::db::audit;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{PageParams, Query};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(endpoints!(list_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AuditParams {
    /// Return only changes to this kind of object, such as `route`.
    kind: Option<String>,
}

/// List changes to the configuration, newest first
#[utoipa::path(
    get,
    path = "/audit",
    params(AuditParams, PageParams),
    responses((status = OK, body = Page<AuditEntry>))
)]
async fn list_changes(
    State(app): State<AppState>,
    Query(params): Query<AuditParams>,
    Query(paging): Query<PageParams>,
) -> ApiResult<Json<Page<AuditEntry>>> {
    let kind = params.kind.as_deref();
    let limit = paging.limit()?;
    let entries = audit::list(&app.pool, kind, paging.cursor(), limit).await?;
    Ok(Json(entries))
}
