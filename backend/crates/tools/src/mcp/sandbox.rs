//! Hides Waypost's own folders and secrets from the program of an MCP server, with bubblewrap.
//!
//! The program keeps the rest of the file system and the network. It runs in a user namespace of
//! its own, so it cannot reach what is hidden through `/proc` either: neither Waypost's variables,
//! nor Waypost's view of the files.
//!
//! Under the packaged service, the data folder is also the home folder and the only place to write.
//! So in its place the program sees a folder of its own, which is kept between starts.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use sqlx::PgConnection;
use tokio::process::Command;
use tokio::sync::OnceCell;
use waypost_core::config::{self, Config};
use waypost_core::field::excerpt;
use waypost_store::db;

use super::store;

const OWNER_ONLY_MODE: u32 = 0o700;
const MAX_CAUSE_CHARS: usize = 300;

/// Wraps the commands of MCP servers so that they cannot see Waypost's data.
pub struct Sandbox {
    data_folder: Option<PathBuf>,
    other_hidden_folders: Vec<PathBuf>,
    /// This is set once bubblewrap has been seen to work. From then on, a failure of bubblewrap
    /// never starts a program unconfined.
    bubblewrap: OnceCell<PathBuf>,
}

impl Sandbox {
    pub fn new(config: &Config) -> Self {
        let data_folder = config.data_dir().ok();
        let mut other_hidden_folders = vec![config.secrets_dir.clone()];
        if let Some(data_folder) = &data_folder {
            other_hidden_folders.push(db::socket_folder(data_folder));
        }
        Self {
            data_folder,
            other_hidden_folders,
            bubblewrap: OnceCell::new(),
        }
    }

    /// Returns whether any MCP server has a program that is meant to run in the sandbox.
    pub async fn is_needed(connection: &mut PgConnection) -> sqlx::Result<bool> {
        let servers = store::read_servers(connection).await?;
        Ok(servers
            .iter()
            .any(|server| server.settings.command.is_some() && server.settings.sandbox))
    }

    /// Says why this system cannot make the sandbox. Returns `None` if it can.
    pub async fn problem(&self) -> Option<String> {
        self.bubblewrap().await.err()
    }

    /// Returns a command that runs a server's program in the sandbox, or says why this system
    /// cannot make one.
    pub(super) async fn command(&self, server: &str, program: &Path) -> Result<Command, String> {
        let bubblewrap = self.bubblewrap().await?;
        let own_folder = self.create_own_folder(server);
        Ok(self.wrap(bubblewrap, program, own_folder))
    }

    async fn bubblewrap(&self) -> Result<&PathBuf, String> {
        self.bubblewrap
            .get_or_try_init(|| self.find_working_bubblewrap())
            .await
    }

    async fn find_working_bubblewrap(&self) -> Result<PathBuf, String> {
        if !cfg!(target_os = "linux") {
            return Err("Hiding folders needs Linux.".to_owned());
        }
        let bubblewrap = config::find_program("bwrap")
            .ok_or("The server does not have bubblewrap. Install it.")?;

        let mut trial = self.wrap(&bubblewrap, Path::new("/bin/sh"), None);
        trial.args(["-c", ":"]).env_clear().stdin(Stdio::null());
        let cause = match trial.output().await {
            Ok(output) if output.status.success() => return Ok(bubblewrap),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        let cause = excerpt(&cause, MAX_CAUSE_CHARS);
        Err(format!("Bubblewrap does not work here: {cause}"))
    }

    /// Creates the folder that a server sees in place of the data folder. Returns `None` if the
    /// data folder is missing or cannot be written, as it may be with an outside Postgres.
    fn create_own_folder(&self, server: &str) -> Option<PathBuf> {
        let data_folder = self.data_folder.as_ref()?;
        if !data_folder.exists() {
            return None;
        }

        let own_folder = data_folder.join("mcp").join(server);
        DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY_MODE)
            .create(&own_folder)
            .ok()?;
        own_folder.canonicalize().ok()
    }

    fn wrap(&self, bubblewrap: &Path, program: &Path, own_folder: Option<PathBuf>) -> Command {
        let mut command = Command::new(bubblewrap);
        command.args(["--unshare-user", "--cap-drop", "ALL", "--die-with-parent"]);
        command.args(["--bind", "/", "/", "--dev", "/dev"]);

        // Files come first, because a folder that is hidden later may hold them.
        for file in config::own_files() {
            command.args(["--ro-bind", "/dev/null"]).arg(file);
        }

        // A folder that does not exist has nothing to hide.
        for folder in &self.other_hidden_folders {
            if let Ok(folder) = folder.canonicalize() {
                command.arg("--tmpfs").arg(folder);
            }
        }
        if let Some(data_folder) = &self.data_folder
            && let Ok(data_folder) = data_folder.canonicalize()
        {
            if let Some(own_folder) = own_folder {
                command.arg("--bind").arg(own_folder).arg(&data_folder);
            } else {
                command.arg("--tmpfs").arg(&data_folder);
                command.arg("--remount-ro").arg(&data_folder);
            }
        }

        // Bubblewrap sets `PWD`, but a program must get only the variables that it was given.
        command.args(["--", "/usr/bin/env", "-u", "PWD"]);
        command.arg(program);
        command
    }
}
