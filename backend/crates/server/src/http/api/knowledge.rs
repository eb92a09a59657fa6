//! `sources`, `search` and `documents`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{Document, Hit, Listed, MAX_FILE_BYTES, Page, Source, SourceSettings};
use waypost_store::auth::Caller;
use waypost_store::db::{self, Actor};

use super::{Created, Reply, created, download, whole};
use crate::http::extract::{Body, Paging, Patch, Path, Query, Raw, Replacing};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_sources, add_source))
        .routes(routes!(get_source, change_source, delete_source))
        .routes(routes!(refresh_source))
        .routes(routes!(upload_file, download_file, delete_file))
        .routes(routes!(search))
        .routes(routes!(list_documents))
        .routes(routes!(read_document))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct File {
    /// Within the source.
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Plain words. Nothing in them is an operator.
    q: String,
    /// Every source that you may read, if left out.
    source: Option<String>,
    /// 1 to 200; 10 if left out.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Folder {
    /// Left out, the sources themselves are listed.
    source: Option<String>,
    #[serde(default)]
    path: String,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    source: String,
    /// A path, or the name in a wiki link.
    path: String,
}

/// List sources
#[utoipa::path(get, path = "/sources", responses((status = OK, body = Page<Source>)))]
async fn list_sources(State(app): AppState) -> Reply<Page<Source>> {
    Ok(whole(app.knowledge.sources().await?))
}

/// Add a source. It is indexed in the background
#[utoipa::path(post, path = "/sources", request_body = SourceSettings, responses((status = CREATED, body = Source)))]
async fn add_source(
    State(app): AppState,
    by: Actor,
    Body(source): Body<SourceSettings>,
) -> Created<Source> {
    Ok(created(app.knowledge.add_source(&by, source).await?))
}

/// Get a source, with its progress and the files that it skipped
#[utoipa::path(get, path = "/sources/{name}", responses((status = OK, body = Source)))]
async fn get_source(State(app): AppState, Path(name): Path<String>) -> Reply<Source> {
    Ok(Json(app.knowledge.source(&name).await?))
}

/// Change the given fields of a source
#[utoipa::path(patch, path = "/sources/{name}", request_body = Object, responses((status = OK, body = Source)))]
async fn change_source(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<Source> {
    Ok(Json(
        app.knowledge
            .change_source(&by, &name, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a source, with its uploads. A folder's files are left alone
#[utoipa::path(delete, path = "/sources/{name}", responses((status = NO_CONTENT)))]
async fn delete_source(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    app.knowledge.delete_source(&by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Look for changes now, and try again what was skipped
#[utoipa::path(post, path = "/sources/{name}/refresh", responses((status = OK, body = Source)))]
async fn refresh_source(State(app): AppState, Path(name): Path<String>) -> Reply<Source> {
    Ok(Json(app.knowledge.refresh_source(&name).await?))
}

/// Add or replace a file in a source of uploads. The body is the file
#[utoipa::path(put, path = "/sources/{name}/files", params(File, Replacing),
    request_body(content = str, content_type = "application/octet-stream"), responses((status = OK, body = Listed)))]
async fn upload_file(
    State(app): AppState,
    Path(name): Path<String>,
    Query(file): Query<File>,
    Query(replacing): Query<Replacing>,
    Raw(bytes): Raw<MAX_FILE_BYTES>,
) -> Reply<Listed> {
    Ok(Json(
        app.knowledge
            .upload(&name, &file.path, bytes, replacing.if_exists())
            .await?,
    ))
}

/// Get an upload as it was sent
#[utoipa::path(get, path = "/sources/{name}/files", params(File),
    responses((status = OK, body = str, content_type = "application/octet-stream")))]
async fn download_file(
    State(app): AppState,
    Path(name): Path<String>,
    Query(file): Query<File>,
) -> Result<impl IntoResponse> {
    let bytes = app.knowledge.download(&name, &file.path).await?;
    Ok(download(
        "application/octet-stream",
        file.path.rsplit('/').next().unwrap_or_default(),
        bytes,
    ))
}

/// Delete an upload
#[utoipa::path(delete, path = "/sources/{name}/files", params(File), responses((status = NO_CONTENT)))]
async fn delete_file(
    State(app): AppState,
    Path(name): Path<String>,
    Query(file): Query<File>,
) -> Result<StatusCode> {
    app.knowledge.delete_upload(&name, file.path).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Search the sources that you may read: one hit for each document, the best first
#[utoipa::path(get, path = "/search", params(Search), responses((status = OK, body = Page<Hit>)))]
async fn search(
    State(app): AppState,
    caller: Caller,
    Query(search): Query<Search>,
) -> Reply<Page<Hit>> {
    let limit = Paging::checked(search.limit.unwrap_or(10))?;
    Ok(whole(
        app.knowledge
            .search(&caller, None, &search.q, search.source.as_deref(), limit)
            .await?,
    ))
}

/// List the sources that you may read, or one folder of one
#[utoipa::path(get, path = "/documents", params(Folder), responses((status = OK, body = Page<Listed>)))]
async fn list_documents(
    State(app): AppState,
    caller: Caller,
    Query(folder): Query<Folder>,
) -> Reply<Page<Listed>> {
    let Some(source) = folder.source else {
        return Ok(app.knowledge.list_sources(&caller).await.map(whole)?);
    };
    let skip = folder
        .cursor
        .map_or(Ok(0), |cursor| cursor.parse())
        .map_err(|_| db::bad_cursor())?;
    Ok(Json(
        app.knowledge
            .list(&caller, &source, &folder.path, skip)
            .await?,
    ))
}

/// Read a document's text
#[utoipa::path(get, path = "/documents/text", params(Named), responses((status = OK, body = Document)))]
async fn read_document(
    State(app): AppState,
    caller: Caller,
    Query(named): Query<Named>,
) -> Reply<Document> {
    Ok(Json(
        app.knowledge
            .read(&caller, &named.source, &named.path)
            .await?,
    ))
}
