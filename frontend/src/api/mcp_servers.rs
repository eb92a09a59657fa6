//! The MCP servers whose tools agents can call.

use serde_json::json;
use waypost_api::{McpSandbox, McpServer, McpSettings, McpTool};

use super::{Patch, Reply, Topic, Topics, request};
use crate::browser::encode;

/// A new address or command also takes the server's tools off the agents' approval allowlists.
const CHANGED: Topics = Topics::of(&[
    Topic::McpServers,
    Topic::Tools,
    Topic::Agents,
    Topic::Secrets,
    Topic::Audit,
]);

/// Whether saving a server reads its tools again.
#[derive(Clone, Copy, PartialEq)]
pub enum RereadTools {
    Always,
    /// They are read again only if the server is reached in a new way.
    IfMoved,
}

fn path(name: &str) -> String {
    format!("/mcp-servers/{}", encode(name))
}

pub fn list() -> Reply<Vec<McpServer>> {
    request::read_list(Topic::McpServers, "/mcp-servers")
}

/// Returns whether this system can hide Waypost's data and secrets from a server's program.
pub fn sandbox() -> Reply<McpSandbox> {
    request::read(Topic::McpServers, "/mcp-sandbox")
}

/// Connects to a server without saving it, and lists its tools.
pub fn validate(settings: &McpSettings) -> Reply<Vec<McpTool>> {
    request::items(
        request::post("/mcp-servers/validate")
            .json(settings)
            .query(),
    )
}

pub fn create(settings: &McpSettings) -> Reply<()> {
    request::post("/mcp-servers").json(settings).write(CHANGED)
}

pub fn update(saved: &McpSettings, edited: &McpSettings, reread: RereadTools) -> Reply<()> {
    let mut body = Patch::between(saved, edited);
    if !edited.is_same_server(saved) {
        // A new address or command clears the read-only marks, unless the request sets them.
        body.set("read_only", json!(edited.read_only));
    }
    let validate = reread == RereadTools::Always;
    let path = format!("{}?validate={validate}", path(&saved.name));
    request::patch(&path).json(&body).write(CHANGED)
}

pub fn set_enabled(name: &str, enabled: bool) -> Reply<()> {
    let body = json!({ "enabled": enabled });
    request::patch(&path(name)).json(&body).write(CHANGED)
}

pub fn delete(name: &str) -> Reply<()> {
    request::delete(&path(name)).write(CHANGED)
}
