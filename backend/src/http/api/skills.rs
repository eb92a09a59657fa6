//! `skills`

use axum::Json;
use axum::extract::multipart::{Multipart, MultipartError};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{ImportedSkill, MAX_FILE_BYTES, Page, Skill};

use super::{Created, Reply, created, no_content, whole};
use crate::db::Actor;
use crate::error::{Error, Kind, Result};
use crate::http::extract::{Body, Patch, Path, Raw};
use crate::http::{AppState, Shared};
use crate::skills;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_skills, add_skill))
        .routes(routes!(get_skill, change_skill, delete_skill))
        .routes(routes!(import_skill))
}

/// List skills
#[utoipa::path(get, path = "/skills", responses((status = OK, body = Page<Skill>)))]
async fn list_skills(State(app): AppState) -> Reply<Page<Skill>> {
    skills::list(&app.pool).await.map(whole)
}

/// Add a skill
#[utoipa::path(post, path = "/skills", request_body = Skill, responses((status = CREATED, body = Skill)))]
async fn add_skill(State(app): AppState, by: Actor, Body(skill): Body<Skill>) -> Created<Skill> {
    skills::add(&app.pool, &by, skill).await.map(created)
}

/// Import a skill. The body is a `SKILL.md`, a zip of its folder, or a multipart form of its files
#[utoipa::path(post, path = "/skills/import", request_body(content = str, content_type = "application/octet-stream"),
    responses((status = CREATED, body = ImportedSkill)))]
async fn import_skill(State(app): AppState, by: Actor, request: Request) -> Created<ImportedSkill> {
    let is_form = request.headers().get(CONTENT_TYPE).is_some_and(|said| said.as_bytes().starts_with(b"multipart/"));
    let headers = request.headers().clone();
    let Raw(body) = Raw::<MAX_FILE_BYTES>::from_request(request, &()).await?;
    let files = if is_form {
        // The clone shares the bytes, so their share of the memory for bodies is held until the import has ended.
        let mut request = Request::new(body.clone().into());
        *request.headers_mut() = headers;
        DefaultBodyLimit::disable().apply(&mut request);
        let form =
            Multipart::from_request(request, &()).await.map_err(|why| Error::new(Kind::Malformed, why.body_text()))?;
        files_of(form).await.map_err(|why| Error::new(Kind::Malformed, why.body_text()))?
    } else {
        skills::unpack(&body)?
    };
    skills::import(&app.pool, &by, files).await.map(created)
}

async fn files_of(mut form: Multipart) -> Result<skills::Files, MultipartError> {
    let mut files = Vec::new();
    while let Some(field) = form.next_field().await? {
        files.push((field.file_name().unwrap_or_default().to_owned(), field.bytes().await?.into()));
    }
    Ok(files)
}

/// Get a skill
#[utoipa::path(get, path = "/skills/{name}", responses((status = OK, body = Skill)))]
async fn get_skill(State(app): AppState, Path(name): Path<String>) -> Reply<Skill> {
    skills::get(&app.pool, &name).await.map(Json)
}

/// Change the given fields of a skill
#[utoipa::path(patch, path = "/skills/{name}", request_body = Object, responses((status = OK, body = Skill)))]
async fn change_skill(State(app): AppState, by: Actor, Path(name): Path<String>, patch: Patch) -> Reply<Skill> {
    skills::change(&app.pool, &by, &name, |saved| patch.apply(saved)).await.map(Json)
}

/// Delete a skill. An agent that lists it gains no other
#[utoipa::path(delete, path = "/skills/{name}", responses((status = NO_CONTENT)))]
async fn delete_skill(State(app): AppState, by: Actor, Path(name): Path<String>) -> Result<StatusCode> {
    skills::delete(&app.pool, &by, &name).await.map(no_content)
}
