//! `skills`

use axum::Json;
use axum::extract::multipart::{Multipart, MultipartError};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use waypost_api::{ImportedSkill, MAX_FILE_BYTES, Page, Skill};
use waypost_core::error::{Error, Kind};
use waypost_store::db::Actor;
use waypost_tools::skills;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Patch, Path, Raw};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_skills, add_skill))
        .routes(routes!(get_skill, change_skill, delete_skill))
        .routes(routes!(import_skill))
}

/// List skills
#[utoipa::path(get, path = "/skills", responses((status = OK, body = Page<Skill>)))]
async fn list_skills(State(app): AppState) -> Reply<Page<Skill>> {
    Ok(whole(skills::list(&app.pool).await?))
}

/// Add a skill
#[utoipa::path(post, path = "/skills", request_body = Skill, responses((status = CREATED, body = Skill)))]
async fn add_skill(State(app): AppState, by: Actor, Body(skill): Body<Skill>) -> Created<Skill> {
    Ok(created(skills::add(&app.pool, &by, skill).await?))
}

/// Import a skill. The body is a `SKILL.md`, a zip of its folder, or a multipart form of its files
#[utoipa::path(post, path = "/skills/import", request_body(content = str, content_type = "application/octet-stream"),
    responses((status = CREATED, body = ImportedSkill)))]
async fn import_skill(State(app): AppState, by: Actor, request: Request) -> Created<ImportedSkill> {
    let is_form = request
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|said| said.as_bytes().starts_with(b"multipart/"));
    let headers = request.headers().clone();
    let Raw(body) = Raw::<MAX_FILE_BYTES>::from_request(request, &()).await?;
    let files = if is_form {
        // The clone shares the bytes, so their share of the memory for bodies is held until the import has ended.
        let mut request = Request::new(body.clone().into());
        *request.headers_mut() = headers;
        DefaultBodyLimit::disable().apply(&mut request);
        let form = Multipart::from_request(request, &())
            .await
            .map_err(|why| Error::new(Kind::Malformed, why.body_text()))?;
        files_of(form)
            .await
            .map_err(|why| Error::new(Kind::Malformed, why.body_text()))?
    } else {
        skills::unpack(&body)?
    };
    Ok(created(skills::import(&app.pool, &by, files).await?))
}

async fn files_of(mut form: Multipart) -> Result<skills::Files, MultipartError> {
    let mut files = Vec::new();
    while let Some(field) = form.next_field().await? {
        files.push((
            field.file_name().unwrap_or_default().to_owned(),
            field.bytes().await?.into(),
        ));
    }
    Ok(files)
}

/// Get a skill
#[utoipa::path(get, path = "/skills/{name}", responses((status = OK, body = Skill)))]
async fn get_skill(State(app): AppState, Path(name): Path<String>) -> Reply<Skill> {
    Ok(Json(skills::get(&app.pool, &name).await?))
}

/// Change the given fields of a skill
#[utoipa::path(patch, path = "/skills/{name}", request_body = Object, responses((status = OK, body = Skill)))]
async fn change_skill(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
    patch: Patch,
) -> Reply<Skill> {
    Ok(Json(
        skills::change(&app.pool, &by, &name, |saved| patch.apply(saved)).await?,
    ))
}

/// Delete a skill. An agent that lists it gains no other
#[utoipa::path(delete, path = "/skills/{name}", responses((status = NO_CONTENT)))]
async fn delete_skill(
    State(app): AppState,
    by: Actor,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    skills::delete(&app.pool, &by, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
