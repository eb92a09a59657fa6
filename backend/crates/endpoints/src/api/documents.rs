//! The endpoints that search, list and read the documents in sources.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{Document, Hit, ListingEntry, Page};
use waypost_store::auth::Caller;
use waypost_store::db;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{Query, check_limit};
use waypost_server::state::AppState;

const DEFAULT_HITS: usize = 10;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(search))
        .routes(endpoints!(list_documents))
        .routes(endpoints!(read_document))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchParams {
    /// The words to search for. There are no search operators.
    q: String,
    /// Search only this source. The default is every source that you may read.
    source: Option<String>,
    /// The most hits to return, from 1 to 200. The default is 10.
    limit: Option<usize>,
}

/// Search the sources that you may read
///
/// The best hit comes first, and no document has more than one hit.
#[utoipa::path(
    get,
    path = "/search",
    params(SearchParams),
    responses((status = OK, body = Page<Hit>))
)]
async fn search(
    State(app): State<AppState>,
    caller: Caller,
    Query(params): Query<SearchParams>,
) -> ApiResult<Json<Page<Hit>>> {
    let limit = check_limit(params.limit.unwrap_or(DEFAULT_HITS))?;
    let source = params.source.as_deref();
    let hits = app
        .knowledge
        .search(&caller, None, &params.q, source, limit)
        .await?;
    Ok(Json(Page::from(hits)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FolderParams {
    /// The source to look in. If it is left out, the sources themselves are listed.
    source: Option<String>,
    /// The folder within the source. The default is its top level.
    #[serde(default)]
    path: String,
    /// The value of `next` in the previous page.
    cursor: Option<String>,
}

/// List the sources that you may read, or the contents of a folder in one of them
#[utoipa::path(
    get,
    path = "/documents",
    params(FolderParams),
    responses((status = OK, body = Page<ListingEntry>))
)]
async fn list_documents(
    State(app): State<AppState>,
    caller: Caller,
    Query(folder): Query<FolderParams>,
) -> ApiResult<Json<Page<ListingEntry>>> {
    let Some(source) = folder.source else {
        let sources = app.knowledge.list_sources(&caller).await?;
        return Ok(Json(Page::from(sources)));
    };

    let offset = match folder.cursor {
        Some(cursor) => cursor.parse().map_err(|_| db::bad_cursor())?,
        None => 0,
    };
    let entries = app
        .knowledge
        .list(&caller, &source, &folder.path, offset)
        .await?;
    Ok(Json(entries))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DocumentParams {
    /// The name of the source.
    source: String,
    /// The document's path, or its name as written in a wiki link.
    path: String,
}

/// Get the text of a document
#[utoipa::path(
    get,
    path = "/documents/text",
    params(DocumentParams),
    responses((status = OK, body = Document))
)]
async fn read_document(
    State(app): State<AppState>,
    caller: Caller,
    Query(params): Query<DocumentParams>,
) -> ApiResult<Json<Document>> {
    let document = app
        .knowledge
        .read(&caller, &params.source, &params.path)
        .await?;
    Ok(Json(document))
}
