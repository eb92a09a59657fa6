//! Stored secrets. Their values can be written, but never read.

use waypost_api::{NewSecret, Pasted, SecretStatus};

use super::{Reply, Topic, Topics, request};
use crate::browser::encode;

/// Whatever uses a secret can start or stop working when it changes.
const CHANGED: Topics = Topics::ROUTING.and(&[
    Topic::Channels,
    Topic::Checks,
    Topic::McpServers,
    Topic::Tools,
]);

fn path(name: &str) -> String {
    format!("/secrets/{}", encode(name))
}

/// Lists every ref that is stored or in use.
pub fn list() -> Reply<Vec<SecretStatus>> {
    request::read_list(Topic::Secrets, "/secrets")
}

/// Stores or replaces the value behind the ref `store:{name}`.
pub fn store(name: &str, value: Pasted) -> Reply<()> {
    request::put(&path(name))
        .json(&NewSecret { value })
        .write(CHANGED)
}

pub fn delete(name: &str) -> Reply<()> {
    request::delete(&path(name)).write(CHANGED)
}
