//! Hides Waypost's own folders and secrets from the program of an MCP server, with bubblewrap.
//!
//! The program keeps the rest of the file system and the network. It runs in a user namespace of its own, so it cannot
//! reach what is hidden through `/proc` either: neither Waypost's variables, nor Waypost's view of the files.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::config::{self, Config};
use crate::db;
use crate::field::excerpt;

const ISOLATION: [&str; 9] =
    ["--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--bind", "/", "/", "--dev", "/dev"];

pub struct Sandbox {
    hidden_folders: Vec<PathBuf>,
    /// Set once bubblewrap has been seen to work. From then on, a failure of it never starts a program unconfined.
    bubblewrap: OnceCell<PathBuf>,
}

impl Sandbox {
    pub fn new(config: &Config) -> Self {
        let mut hidden_folders = vec![config.secrets_dir.clone()];
        if let Ok(data) = config.data_dir() {
            hidden_folders.push(db::socket_folder(&data));
            hidden_folders.push(data);
        }
        Self { hidden_folders, bubblewrap: OnceCell::new() }
    }

    /// Returns a command that runs the program in the sandbox, or says why this system cannot make one.
    pub async fn command(&self, program: &Path) -> Result<Command, String> {
        let bubblewrap = self.bubblewrap.get_or_try_init(|| self.find_bubblewrap()).await?;
        Ok(self.wrap(bubblewrap, program))
    }

    /// Says why this system cannot make the sandbox. Returns `None` if it can.
    pub async fn problem(&self) -> Option<String> {
        self.bubblewrap.get_or_try_init(|| self.find_bubblewrap()).await.err()
    }

    async fn find_bubblewrap(&self) -> Result<PathBuf, String> {
        if !cfg!(target_os = "linux") {
            return Err("Hiding folders needs Linux.".to_owned());
        }
        let bubblewrap = config::find_program("bwrap").ok_or("The server does not have bubblewrap. Install it.")?;
        let mut trial = self.wrap(&bubblewrap, Path::new("/bin/sh"));
        let output = trial.args(["-c", ":"]).env_clear().stdin(Stdio::null()).output().await;
        let cause = match output {
            Ok(output) if output.status.success() => return Ok(bubblewrap),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        Err(format!("Bubblewrap does not work here: {}", excerpt(&cause, 300)))
    }

    fn wrap(&self, bubblewrap: &Path, program: &Path) -> Command {
        let mut command = Command::new(bubblewrap);
        command.args(ISOLATION);
        // Files come first, because a folder that is hidden later may hold them.
        for file in config::own_files() {
            command.args(["--ro-bind", "/dev/null"]).arg(file);
        }
        // A folder that does not exist has nothing to hide.
        for folder in self.hidden_folders.iter().filter_map(|folder| folder.canonicalize().ok()) {
            command.arg("--tmpfs").arg(folder);
        }
        // Bubblewrap sets `PWD`, and a program is to get only the variables that it was given.
        command.args(["--", "/usr/bin/env", "-u", "PWD"]).arg(program);
        command
    }
}
