//! What tools are called in a prompt and in an agent's lists.

use sqlx::PgConnection;
use waypost_api::{Agent, BuiltInTool, McpServer};
use waypost_core::error::Error;
use waypost_core::field::excerpt;

use super::servers;

const SEPARATOR: &str = "__";

/// The built-in tools, and those of every saved server, enabled or not.
pub struct ToolNames(Vec<McpServer>);

impl ToolNames {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        servers::read(connection).await.map(Self)
    }

    /// Each name in the agent's lists that no tool has, with an error that blames its place.
    pub fn dangling<'a>(&self, agent: &'a Agent) -> Vec<(&'a str, Error)> {
        let mut found = Vec::new();
        for (field, list) in [
            ("tools", &agent.tools),
            ("approval_allowlist", &agent.approval_allowlist),
        ] {
            for (at, name) in list
                .iter()
                .map(|name| name.trim())
                .enumerate()
                .filter(|(_, name)| !self.has(name))
            {
                let message = format!("There is no tool “{}”.", excerpt(name, 64));
                found.push((name, Error::invalid(format!("{field}[{at}]"), message)));
            }
        }
        found
    }

    /// Whether it could be the tool of a server that has yet to be added.
    pub fn awaits_server(&self, name: &str) -> bool {
        name.contains(SEPARATOR)
            && !self
                .0
                .iter()
                .any(|server| name.starts_with(&offered(&server.settings.name, "")))
    }

    fn has(&self, name: &str) -> bool {
        let offers = |server: &McpServer| {
            server
                .tools
                .iter()
                .any(|tool| offered(&server.settings.name, &tool.name) == name)
        };
        BuiltInTool::ALL.iter().any(|tool| tool.as_str() == name) || self.0.iter().any(offers)
    }
}

pub(super) fn offered(server: &str, tool: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    format!("{server}{SEPARATOR}{tool}")
        .chars()
        .map(plain)
        .take(64)
        .collect()
}
