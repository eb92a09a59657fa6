//! `chats` and `attachments`

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{
    Attachment, Chat, ChatSettings, MAX_FILE_BYTES, NewMessage, Page, SentMessage, Transcript,
    TurnId,
};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, download};
use crate::http::extract::{Body, Paging, Patch, Path, Query, Raw};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_chats, create_chat))
        .routes(routes!(get_chat, change_chat, delete_chat))
        .routes(routes!(send_message))
        .routes(routes!(get_sent_message))
        .routes(routes!(choose_version))
        .routes(routes!(export_chat))
        .routes(routes!(add_attachment))
        .routes(routes!(get_attachment))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Words that must each be in the title, a message or an answer, in any case.
    q: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct File {
    /// Its extension says how it is read.
    name: String,
}

/// List or search your chats, the most recently used first
#[utoipa::path(get, path = "/chats", params(Search, Paging), responses((status = OK, body = Page<Chat>)))]
async fn list_chats(
    State(app): AppState,
    caller: Caller,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Chat>> {
    Ok(Json(
        app.chats
            .list(
                caller.id,
                &search.q.unwrap_or_default(),
                paging.cursor.as_deref(),
                paging.limit()?,
            )
            .await?,
    ))
}

/// Begin a chat
#[utoipa::path(post, path = "/chats", request_body = ChatSettings, responses((status = CREATED, body = Chat)))]
async fn create_chat(
    State(app): AppState,
    caller: Caller,
    Body(settings): Body<ChatSettings>,
) -> Created<Chat> {
    Ok(created(app.chats.create(caller.id, settings).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Stretch {
    /// Give only this many of the newest turns.
    last: Option<usize>,
    /// With `last`: also give every turn from this one on, counted from 0.
    from: Option<usize>,
}

/// Get a chat with its turns
#[utoipa::path(get, path = "/chats/{id}", params(Stretch), responses((status = OK, body = Transcript)))]
async fn get_chat(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    Query(Stretch { last, from }): Query<Stretch>,
) -> Reply<Transcript> {
    let mut whole = app.chats.transcript(caller.id, id).await?;
    let earlier_turns = whole
        .turns
        .len()
        .saturating_sub(last.unwrap_or(usize::MAX))
        .min(from.unwrap_or(usize::MAX));
    Ok(Json(Transcript {
        turns: whole.turns.split_off(earlier_turns),
        earlier_turns,
        ..whole
    }))
}

/// Change a chat's title, agent or route, or whether it is endless
#[utoipa::path(patch, path = "/chats/{id}", request_body = ChatSettings, responses((status = OK, body = Chat)))]
async fn change_chat(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<Chat> {
    Ok(Json(
        app.chats
            .change(caller.id, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a chat. Its spend stays in the ledger
#[utoipa::path(delete, path = "/chats/{id}", responses((status = NO_CONTENT)))]
async fn delete_chat(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.chats.delete(caller.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a message or a command. The answer goes on by itself; follow its run
#[utoipa::path(post, path = "/chats/{id}/messages", request_body = NewMessage,
    responses((status = ACCEPTED, body = TurnId)))]
async fn send_message(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    Body(message): Body<NewMessage>,
) -> Created<TurnId> {
    let run_id = app.chats.send_once(caller, id, message).await?;
    Ok((StatusCode::ACCEPTED, Json(TurnId { run_id })))
}

/// Find out whether a message of yours has arrived, by its idempotency key
#[utoipa::path(get, path = "/sent-messages/{key}", responses((status = OK, body = SentMessage)))]
async fn get_sent_message(
    State(app): AppState,
    caller: Caller,
    Path(key): Path<String>,
) -> Reply<SentMessage> {
    Ok(Json(app.chats.sent_message(caller.id, &key).await?))
}

/// Continue a chat from another version of one of its turns
#[utoipa::path(put, path = "/chats/{id}/version", request_body = TurnId, responses((status = OK, body = Transcript)))]
async fn choose_version(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    Body(turn): Body<TurnId>,
) -> Reply<Transcript> {
    Ok(Json(
        app.chats.choose_version(caller.id, id, turn.run_id).await?,
    ))
}

/// Export a chat as Markdown
#[utoipa::path(get, path = "/chats/{id}/export", responses((status = OK, body = str, content_type = "text/markdown")))]
async fn export_chat(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<impl IntoResponse> {
    let transcript = app.chats.transcript(caller.id, id).await?;
    let words = transcript
        .chat
        .title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let name = Some(words.take(12).collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty());
    let name = format!("{}.md", name.as_deref().unwrap_or("chat"));
    Ok(download(
        "text/markdown; charset=utf-8",
        &name,
        waypost_chat::markdown(&transcript),
    ))
}

/// Upload a document or an image for a message to take. The body is the file
#[utoipa::path(post, path = "/attachments", params(File),
    request_body(content = str, content_type = "application/octet-stream"), responses((status = CREATED, body = Attachment)))]
async fn add_attachment(
    State(app): AppState,
    caller: Caller,
    Query(file): Query<File>,
    Raw(bytes): Raw<MAX_FILE_BYTES>,
) -> Created<Attachment> {
    Ok(created(
        app.chats.attach(caller.id, &file.name, &bytes).await?,
    ))
}

/// Get an attachment as a model gets it: the image, or the document's text
#[utoipa::path(get, path = "/attachments/{id}", responses((status = OK, body = str, content_type = "text/plain")))]
async fn get_attachment(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<impl IntoResponse> {
    let content = app.chats.attachment(caller.id, id).await?;
    let media_type = content
        .image_type
        .unwrap_or_else(|| "text/plain; charset=utf-8".to_owned());
    Ok(([(header::CONTENT_TYPE, media_type)], content.bytes))
}
