//! The endpoints that manage and import skills.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::multipart::{Multipart, MultipartError};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use utoipa_axum::router::OpenApiRouter;
use waypost_api::{ImportedSkill, MAX_FILE_BYTES, Page, Skill};
use waypost_core::error::{Error, Kind, Result};
use waypost_store::db::Actor;
use waypost_tools::skills;

use waypost_server::endpoints;
use waypost_server::error::ApiResult;
use waypost_server::extract::{JsonBody, Patch, Path, RawBody};
use waypost_server::state::AppState;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(endpoints!(list_skills, add_skill))
        .routes(endpoints!(get_skill, change_skill, delete_skill))
        .routes(endpoints!(import_skill))
}

/// List skills
///
/// A skill is a set of instructions that an agent can load when it needs them.
#[utoipa::path(get, path = "/skills", responses((status = OK, body = Page<Skill>)))]
async fn list_skills(State(app): State<AppState>) -> ApiResult<Json<Page<Skill>>> {
    let skills = skills::list(&app.pool).await?;
    Ok(Json(Page::from(skills)))
}

/// Add a skill
#[utoipa::path(
    post,
    path = "/skills",
    request_body = Skill,
    responses((status = CREATED, body = Skill))
)]
async fn add_skill(
    State(app): State<AppState>,
    actor: Actor,
    JsonBody(skill): JsonBody<Skill>,
) -> ApiResult<(StatusCode, Json<Skill>)> {
    let skill = skills::add(&app.pool, &actor, skill).await?;
    Ok((StatusCode::CREATED, Json(skill)))
}

/// Get a skill
#[utoipa::path(get, path = "/skills/{name}", responses((status = OK, body = Skill)))]
async fn get_skill(
    State(app): State<AppState>,
    Path(name): Path<String>,
) -> ApiResult<Json<Skill>> {
    let skill = skills::get(&app.pool, &name).await?;
    Ok(Json(skill))
}

/// Update a skill
///
/// Send only the fields that should change.
#[utoipa::path(
    patch,
    path = "/skills/{name}",
    request_body = Object,
    responses((status = OK, body = Skill))
)]
async fn change_skill(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> ApiResult<Json<Skill>> {
    let skill = skills::change(&app.pool, &actor, &name, |saved| patch.apply(saved)).await?;
    Ok(Json(skill))
}

/// Delete a skill
///
/// Its name stays in the agents' lists of skills, because an empty list would allow every skill.
#[utoipa::path(delete, path = "/skills/{name}", responses((status = NO_CONTENT)))]
async fn delete_skill(
    State(app): State<AppState>,
    actor: Actor,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    skills::delete(&app.pool, &actor, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Import a skill
///
/// The request body is a `SKILL.md` file, a zip of the skill's folder, or a multipart form with the
/// skill's files.
#[utoipa::path(
    post,
    path = "/skills/import",
    request_body(content = str, content_type = "application/octet-stream"),
    responses((status = CREATED, body = ImportedSkill))
)]
async fn import_skill(
    State(app): State<AppState>,
    actor: Actor,
    headers: HeaderMap,
    RawBody(body): RawBody<MAX_FILE_BYTES>,
) -> ApiResult<(StatusCode, Json<ImportedSkill>)> {
    let files = if is_multipart(&headers) {
        // The clone shares the bytes, so `body` holds its share of the body budget until the import
        // has ended.
        parse_multipart(headers, body.clone()).await?
    } else {
        skills::unpack(&body)?
    };
    let imported = skills::import(&app.pool, &actor, files).await?;
    Ok((StatusCode::CREATED, Json(imported)))
}

fn is_multipart(headers: &HeaderMap) -> bool {
    let media_type = headers.get(header::CONTENT_TYPE);
    media_type.is_some_and(|value| value.as_bytes().starts_with(b"multipart/"))
}

/// Returns the files in a multipart form whose body has already been read.
async fn parse_multipart(headers: HeaderMap, body: Bytes) -> Result<skills::Files> {
    // Axum's parser takes only a request, so one is put together again.
    let mut request = Request::new(Body::from(body));
    *request.headers_mut() = headers;
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &())
        .await
        .map_err(|rejection| Error::new(Kind::Malformed, rejection.body_text()))?;

    let mut files = Vec::new();
    while let Some(field) = form.next_field().await.map_err(malformed_form)? {
        let name = field.file_name().unwrap_or_default().to_owned();
        let bytes = field.bytes().await.map_err(malformed_form)?;
        files.push((name, Vec::from(bytes)));
    }
    Ok(files)
}

fn malformed_form(error: MultipartError) -> Error {
    Error::new(Kind::Malformed, error.body_text())
}
