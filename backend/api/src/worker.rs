//! Defines the settings of a provider that runs Claude Code.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The settings of a provider that runs Claude Code on the server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Worker {
    /// The program to run, as an absolute path or as a name on the server's `PATH`.
    pub program: String,
    /// Whether the program runs in a sandbox. Without one, it can reach every file and host that
    /// the server can.
    pub sandbox: bool,
    /// The hosts that the program may reach besides that of the base URL. Write `host` for port
    /// 443, or `host:port`.
    pub allowed_hosts: Vec<String>,
    /// Whether members other than the owner may use the provider.
    pub shared: bool,
    /// The most copies of the program that may run at once.
    pub max_concurrent: usize,
    /// The admin who added the provider, and whose login it uses. Read-only.
    pub owner_id: Option<Uuid>,
}

impl Default for Worker {
    fn default() -> Self {
        // The program renews its login at this host.
        let allowed_hosts = vec!["platform.claude.com".to_owned()];
        Self {
            program: "claude".to_owned(),
            sandbox: true,
            allowed_hosts,
            shared: false,
            max_concurrent: 2,
            owner_id: None,
        }
    }
}

/// The way to log Claude Code in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct WorkerLogin {
    /// Run this command on the server, as the user that Waypost runs as.
    pub command: String,
}
