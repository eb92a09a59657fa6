//! The names under which tools appear in a prompt and in an agent's lists.

use sqlx::PgConnection;
use waypost_api::{Agent, BuiltInTool, McpServer};
use waypost_core::error::Error;
use waypost_core::field::excerpt;

use super::store;
use crate::output::MAX_QUOTED_NAME_CHARS;

const SEPARATOR: &str = "__";
/// Providers allow no longer name for a tool.
const MAX_NAME_CHARS: usize = 64;

/// The names of the built-in tools, and of the tools of every saved server, enabled or not.
pub struct ToolNames {
    servers: Vec<McpServer>,
}

impl ToolNames {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let servers = store::read_servers(connection).await?;
        Ok(Self { servers })
    }

    /// Returns each name in the agent's lists that no tool has, together with an error that points
    /// at its place in the list.
    pub fn unknown_names<'a>(&self, agent: &'a Agent) -> Vec<(&'a str, Error)> {
        let lists = [
            ("tools", &agent.tools),
            ("approval_allowlist", &agent.approval_allowlist),
        ];

        let mut unknown = Vec::new();
        for (field, list) in lists {
            for (index, name) in list.iter().enumerate() {
                let name = name.trim();
                if !self.contains(name) {
                    let quoted = excerpt(name, MAX_QUOTED_NAME_CHARS);
                    let message = format!("There is no tool “{quoted}”.");
                    unknown.push((name, Error::invalid(format!("{field}[{index}]"), message)));
                }
            }
        }
        unknown
    }

    /// Returns whether `name` could be the tool of a server that has yet to be added.
    pub fn awaits_server(&self, name: &str) -> bool {
        let is_of = |server: &McpServer| name.starts_with(&server_prefix(&server.settings.name));
        name.contains(SEPARATOR) && !self.servers.iter().any(is_of)
    }

    fn contains(&self, name: &str) -> bool {
        let is_built_in = BuiltInTool::ALL.iter().any(|tool| tool.as_str() == name);
        let is_offered_by = |server: &McpServer| {
            let mut tools = server.tools.iter();
            tools.any(|tool| qualified_name(&server.settings.name, &tool.name) == name)
        };
        is_built_in || self.servers.iter().any(is_offered_by)
    }
}

/// Returns `SERVER__TOOL`, in the characters and the length that every provider accepts.
pub(super) fn qualified_name(server: &str, tool: &str) -> String {
    let sanitize = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    format!("{server}{SEPARATOR}{tool}")
        .chars()
        .map(sanitize)
        .take(MAX_NAME_CHARS)
        .collect()
}

/// Returns what the names of all of a server's tools begin with.
pub(crate) fn server_prefix(server: &str) -> String {
    qualified_name(server, "")
}
