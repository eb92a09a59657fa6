//! The settings of a provider that runs Claude Code.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Worker {
    /// A whole path, or a name on the server's `PATH`.
    pub program: String,
    /// Without it, the program can reach every file and host that the server can.
    pub sandbox: bool,
    /// Beside the base URL's: `host`, for port 443, or `host:port`.
    pub allowed_hosts: Vec<String>,
    /// Whether it also serves others than its owner.
    pub shared: bool,
    /// How many copies of the program may run at once.
    pub max_concurrent: usize,
    /// Read-only: the admin who added it, and whose login it uses.
    pub owner_id: Option<Uuid>,
}

impl Default for Worker {
    fn default() -> Self {
        // Where the program renews its login.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct WorkerLogin {
    /// To run on the server, as the user that Waypost runs as.
    pub command: String,
}
