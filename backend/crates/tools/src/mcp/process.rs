//! Starts the program of an MCP server, with only the variables that its settings name.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rmcp::transport::TokioChildProcess;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::task::JoinHandle;
use waypost_api::McpSettings;
use waypost_core::config;
use waypost_store::secrets::{Secret, SecretRef, Secrets};

use super::sandbox::Sandbox;

pub(super) const STDERR_TAIL_BYTES: usize = 600;
const STDERR_WAIT: Duration = Duration::from_secs(1);
/// These references name no secrets. Treated as keys, they would be scrubbed out of every path.
const NON_SECRET_REFERENCES: [&str; 2] = ["env:PATH", "env:HOME"];

/// The last bytes that a program wrote to its standard error. Dropping this leaves the task that
/// reads them running.
pub(super) struct StderrTail(JoinHandle<String>);

impl StderrTail {
    /// Waits briefly for the program to close its standard error. If it does not, this is empty.
    pub async fn into_text(self) -> String {
        match tokio::time::timeout(STDERR_WAIT, self.0).await {
            Ok(Ok(text)) => text,
            _ => String::new(),
        }
    }
}

/// Starts `program`, and adds the secrets among its variables to `keys`.
pub(super) async fn spawn(
    program: &str,
    settings: &McpSettings,
    sandbox: &Sandbox,
    secrets: &Secrets,
    keys: &mut Vec<Secret>,
) -> Result<(TokioChildProcess, StderrTail), String> {
    let path = locate(program, settings)?;
    let mut command = Command::new(&path);
    if settings.sandbox {
        match sandbox.command(&settings.name, &path).await {
            Ok(sandboxed) => command = sandboxed,
            Err(error) => tracing::warn!(
                server = settings.name,
                "this MCP server can read Waypost's data. {error}"
            ),
        }
    }

    command.args(&settings.args).env_clear().kill_on_drop(true);
    for (name, value) in &settings.env {
        if !SecretRef::is_meant_by(value) {
            command.env(name, value);
            continue;
        }
        let key = secrets.resolve(value).await?;
        command.env(name, key.expose());
        if !NON_SECRET_REFERENCES.contains(&value.as_str()) {
            keys.push(key);
        }
    }

    let (child, stderr) = TokioChildProcess::builder(command)
        .stderr(Stdio::piped())
        .process_tree_cleanup(true)
        .spawn()
        .map_err(|error| format!("“{program}” did not start: {error}."))?;
    Ok((child, StderrTail(tokio::spawn(read_tail(stderr)))))
}

/// Finds the program in Waypost's own `PATH`, which the program does not inherit. A program that is
/// given as a path, or that has a `PATH` among its variables, is taken as it is.
fn locate(program: &str, settings: &McpSettings) -> Result<PathBuf, String> {
    if program.contains(' ') && !Path::new(program).exists() {
        return Err(format!(
            "The server has no program “{program}”. Give the program alone, and its arguments \
             apart."
        ));
    }
    if program.contains('/') || settings.env.contains_key("PATH") {
        return Ok(program.into());
    }
    config::find_program(program).ok_or_else(|| format!("The server has no program “{program}”."))
}

/// Reads to the end, so that the program never blocks on a full pipe, and returns the last bytes.
async fn read_tail(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else {
        return String::new();
    };

    let mut tail = VecDeque::new();
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend(&buffer[..count]);
        let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
        tail.drain(..excess);
    }
    String::from_utf8_lossy(tail.make_contiguous()).into_owned()
}
