//! Hides Waypost's own folders and secrets from the program of an MCP server, with bubblewrap.
//!
//! The program keeps the rest of the file system and the network. It runs in a user namespace of its own, so it cannot
//! reach what is hidden through `/proc` either: neither Waypost's variables, nor Waypost's view of the files.
//!
//! Under the packaged service, the data folder is also the home folder and the only place to write. So in its place the
//! program sees a folder of its own, which lasts.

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

use super::servers;

const ISOLATION: [&str; 9] = [
    "--unshare-user",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--bind",
    "/",
    "/",
    "--dev",
    "/dev",
];

pub struct Sandbox {
    data_folder: Option<PathBuf>,
    other_hidden_folders: Vec<PathBuf>,
    /// Set once bubblewrap has been seen to work. From then on, a failure of it never starts a program unconfined.
    bubblewrap: OnceCell<PathBuf>,
}

impl Sandbox {
    pub fn new(config: &Config) -> Self {
        let data_folder = config.data_dir().ok();
        let mut other_hidden_folders = vec![config.secrets_dir.clone()];
        other_hidden_folders.extend(data_folder.as_deref().map(db::socket_folder));
        Self {
            data_folder,
            other_hidden_folders,
            bubblewrap: OnceCell::new(),
        }
    }

    /// Whether any MCP server has a program that is meant to run in the sandbox.
    pub async fn is_needed(connection: &mut PgConnection) -> sqlx::Result<bool> {
        let servers = servers::read(connection).await?;
        Ok(servers
            .iter()
            .any(|server| server.settings.command.is_some() && server.settings.sandbox))
    }

    /// Returns a command that runs a server's program in the sandbox, or says why this system cannot make one.
    pub async fn command(&self, server: &str, program: &Path) -> Result<Command, String> {
        let bubblewrap = self
            .bubblewrap
            .get_or_try_init(|| self.find_bubblewrap())
            .await?;
        Ok(self.wrap(bubblewrap, program, self.make_own_folder(server)))
    }

    /// Returns `None` if the data folder is missing or cannot be written, as it may be with an outside Postgres.
    fn make_own_folder(&self, server: &str) -> Option<PathBuf> {
        let data_folder = self.data_folder.as_ref().filter(|folder| folder.exists())?;
        let own_folder = data_folder.join("mcp").join(server);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&own_folder)
            .ok()?;
        own_folder.canonicalize().ok()
    }

    /// Says why this system cannot make the sandbox. Returns `None` if it can.
    pub async fn problem(&self) -> Option<String> {
        self.bubblewrap
            .get_or_try_init(|| self.find_bubblewrap())
            .await
            .err()
    }

    async fn find_bubblewrap(&self) -> Result<PathBuf, String> {
        if !cfg!(target_os = "linux") {
            return Err("Hiding folders needs Linux.".to_owned());
        }
        let bubblewrap = config::find_program("bwrap")
            .ok_or("The server does not have bubblewrap. Install it.")?;
        let mut trial = self.wrap(&bubblewrap, Path::new("/bin/sh"), None);
        let output = trial
            .args(["-c", ":"])
            .env_clear()
            .stdin(Stdio::null())
            .output()
            .await;
        let cause = match output {
            Ok(output) if output.status.success() => return Ok(bubblewrap),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        Err(format!(
            "Bubblewrap does not work here: {}",
            excerpt(&cause, 300)
        ))
    }

    fn wrap(&self, bubblewrap: &Path, program: &Path, own_folder: Option<PathBuf>) -> Command {
        let mut command = Command::new(bubblewrap);
        command.args(ISOLATION);
        // Files come first, because a folder that is hidden later may hold them.
        for file in config::own_files() {
            command.args(["--ro-bind", "/dev/null"]).arg(file);
        }
        // A folder that does not exist has nothing to hide.
        for folder in self
            .other_hidden_folders
            .iter()
            .filter_map(|folder| folder.canonicalize().ok())
        {
            command.arg("--tmpfs").arg(folder);
        }
        if let Some(data_folder) = self
            .data_folder
            .as_ref()
            .and_then(|folder| folder.canonicalize().ok())
        {
            match own_folder {
                Some(own_folder) => command.arg("--bind").arg(own_folder).arg(&data_folder),
                None => command
                    .arg("--tmpfs")
                    .arg(&data_folder)
                    .arg("--remount-ro")
                    .arg(&data_folder),
            };
        }
        // Bubblewrap sets `PWD`, and a program is to get only the variables that it was given.
        command
            .args(["--", "/usr/bin/env", "-u", "PWD"])
            .arg(program);
        command
    }
}
