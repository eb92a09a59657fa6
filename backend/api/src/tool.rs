//! Tools, and what stands behind them: checks, a search engine and MCP servers.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::word::words;

words! {
    BuiltInTool {
        Search = "search",
        Read = "read",
        List = "list",
        Status = "status",
        WebSearch = "web_search",
        WebFetch = "web_fetch",
        LoadSkill = "load_skill",
    }
}

/// A tool that an agent's list may name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ToolChoice {
    pub name: String,
    pub description: String,
    /// What it lacks before it can be offered.
    pub needs: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ToolSettings {
    /// For one message.
    pub max_calls: usize,
    /// Null leaves `web_search` out.
    pub search_engine: Option<SearchEngine>,
    /// The engine's address. Brave has a default.
    pub search_url: Option<String>,
    /// Brave's key.
    pub credential_ref: Option<String>,
    /// Hosts on the private network that `web_fetch` may reach all the same, each as `host` or `host:port`.
    pub private_hosts: Vec<String>,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self {
            max_calls: 6,
            search_engine: None,
            search_url: None,
            credential_ref: None,
            private_hosts: Vec::new(),
        }
    }
}

words! {
    SearchEngine {
        Searxng = "searxng",
        Brave = "brave",
    }
}

/// One thing that the `status` tool looks at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    /// An address, `host:port`, Prometheus's address or a folder, by kind. `memory` has none.
    #[serde(default)]
    pub target: String,
    /// PromQL, for `prometheus`.
    #[serde(default)]
    pub query: String,
    /// A bearer token, for `http` and `prometheus`.
    pub credential_ref: Option<String>,
}

words! {
    CheckKind {
        Http = "http",
        Tcp = "tcp",
        Prometheus = "prometheus",
        Disk = "disk",
        Memory = "memory",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Reading {
    pub check: String,
    pub ok: bool,
    /// What was measured, or why nothing was.
    pub text: String,
    pub taken_at: DateTime<Utc>,
}

/// Either `command` or `url` is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct McpSettings {
    pub name: String,
    /// A program that speaks MCP on its standard input and output. No shell reads this.
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    /// The program's whole environment. A value may be a secret ref.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// An endpoint that speaks streamable HTTP.
    pub url: Option<String>,
    /// Its bearer token.
    pub credential_ref: Option<String>,
    /// The tools that an admin has marked as read-only. No other reaches a chat.
    #[serde(default)]
    pub read_only: Vec<String>,
    /// For one call; 20 if left out.
    pub timeout_seconds: Option<u32>,
    /// Whether Waypost's data and secrets are hidden from the program, on a system that can hide them.
    #[serde(default = "crate::yes")]
    pub sandbox: bool,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
}

impl McpSettings {
    /// Whether both name the same address, or the same command line. Trust in a server's tools does not outlast that.
    pub fn is_same_server(&self, other: &Self) -> bool {
        self.url == other.url && self.command == other.command && self.args == other.args
    }
}

/// Whether this system can hide Waypost's data and secrets from an MCP server's program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct McpSandbox {
    /// Why it cannot. Null if it can.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct McpServer {
    #[serde(flatten)]
    pub settings: McpSettings,
    /// As the server described them when it was last validated.
    pub tools: Vec<McpTool>,
    pub connected: bool,
    /// Why it is not.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct McpTool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// The server's own claim, which permits nothing.
    pub read_only_hint: bool,
}
