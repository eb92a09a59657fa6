//! Chats, their messages and their attachments.

use serde_json::json;
use uuid::Uuid;
use waypost_api::{
    Attachment, Chat, ChatSettings, NewMessage, Page, SentMessage, Transcript, TurnId,
};
use web_sys::File;

use super::{Reply, Topic, Topics, request};
use crate::browser::encode;

const CHANGED: Topics = Topics::of(&[Topic::Chats]);

fn path(id: Uuid) -> String {
    format!("/chats/{id}")
}

/// Lists the chats that hold each word of `search`, the most recently used first.
pub fn list(search: &str, pages: usize) -> Reply<Page<Chat>> {
    let path = format!("/chats?q={}", encode(search));
    request::read_pages(Topic::Chats, &path, pages)
}

/// Returns a chat with all of its turns.
pub fn get(id: Uuid) -> Reply<Transcript> {
    request::read(Topic::Chats, &path(id))
}

/// Returns a chat with its `last` turns, and with every turn from the index `from` on.
pub fn get_recent(id: Uuid, last: usize, from: usize) -> Reply<Transcript> {
    request::read(
        Topic::Chats,
        &format!("/chats/{id}?last={last}&from={from}"),
    )
}

pub fn export_url(id: Uuid) -> String {
    request::url(&format!("/chats/{id}/export"))
}

pub fn create(settings: &ChatSettings) -> Reply<Chat> {
    request::post("/chats")
        .json(settings)
        .write_and_parse(CHANGED)
}

pub fn update(id: Uuid, settings: &ChatSettings) -> Reply<()> {
    request::patch(&path(id)).json(settings).write(CHANGED)
}

pub fn rename(id: Uuid, title: &str) -> Reply<()> {
    let body = json!({ "title": title });
    request::patch(&path(id)).json(&body).write(CHANGED)
}

pub fn set_endless(id: Uuid, endless: bool) -> Reply<()> {
    let body = json!({ "endless": endless });
    request::patch(&path(id)).json(&body).write(CHANGED)
}

/// Deletes a chat. That stops and erases its runs, and takes it from a linked account.
pub fn delete(id: Uuid) -> Reply<()> {
    let changed = Topics::TURN.and(&[Topic::Channels]);
    request::delete(&path(id)).write(changed)
}

/// Starts a turn. Its answer goes on by itself, and [`follow_run`](super::follow_run) streams it.
pub fn send_message(id: Uuid, message: &NewMessage) -> Reply<()> {
    request::post(&format!("/chats/{id}/messages"))
        .json(message)
        .write(Topics::TURN)
}

/// Finds the turn that a message started. This fails if the message never arrived.
pub fn find_sent_message(idempotency_key: &str) -> Reply<SentMessage> {
    let path = format!("/sent-messages/{}", encode(idempotency_key));
    request::read(Topic::Chats, &path)
}

/// Continues a chat from another version of one of its turns.
pub fn choose_version(id: Uuid, run_id: Uuid) -> Reply<()> {
    request::put(&format!("/chats/{id}/version"))
        .json(&TurnId { run_id })
        .write(CHANGED)
}

/// Uploads a file. It shows nowhere until a message takes it.
pub fn upload_attachment(file: File) -> Reply<Attachment> {
    let path = format!("/attachments?name={}", encode(&file.name()));
    request::post(&path)
        .file(file)
        .write_and_parse(Topics::NONE)
}

pub fn attachment_url(id: Uuid) -> String {
    request::url(&format!("/attachments/{id}"))
}
