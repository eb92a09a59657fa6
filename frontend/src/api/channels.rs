//! The bots at the messengers, and the accounts that a person has linked to them.

use serde_json::json;
use uuid::Uuid;
use waypost_api::{Bot, Channel, Link, LinkCode, LinkSettings};

use super::{Patch, Reply, Topic, Topics, request};
use crate::browser::encode;

const CHANGED: Topics = Topics::of(&[Topic::Channels, Topic::Secrets, Topic::Chats, Topic::Audit]);

fn path(name: &str) -> String {
    format!("/channels/{}", encode(name))
}

pub fn list() -> Reply<Vec<Channel>> {
    request::read_list(Topic::Channels, "/channels")
}

pub fn create(channel: &Channel) -> Reply<()> {
    request::post("/channels").json(channel).write(CHANGED)
}

pub fn update(saved: &Channel, edited: &Channel) -> Reply<()> {
    let body = Patch::between(saved, edited);
    request::patch(&path(&saved.name))
        .json(&body)
        .write(CHANGED)
}

pub fn set_enabled(name: &str, enabled: bool) -> Reply<()> {
    let body = json!({ "enabled": enabled });
    request::patch(&path(name)).json(&body).write(CHANGED)
}

pub fn delete(name: &str) -> Reply<()> {
    request::delete(&path(name)).write(CHANGED)
}

/// Lists the bots that an account can be linked to. Unlike [`list`], this is open to members.
pub fn list_bots() -> Reply<Vec<Bot>> {
    request::read_list(Topic::Channels, "/me/bots")
}

pub fn list_links() -> Reply<Vec<Link>> {
    request::read_list(Topic::Channels, "/me/links")
}

/// Makes a code that links the account which sends it to a bot.
pub fn create_link_code() -> Reply<LinkCode> {
    request::post("/me/link-code").write_and_parse(CHANGED)
}

pub fn update_link(id: Uuid, settings: &LinkSettings) -> Reply<()> {
    request::patch(&format!("/me/links/{id}"))
        .json(settings)
        .write(CHANGED)
}

pub fn delete_link(id: Uuid) -> Reply<()> {
    request::delete(&format!("/me/links/{id}")).write(CHANGED)
}
