//! Starts the program, with nothing of the server's environment, in a sandbox whose one way out is a socket.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::task::AbortOnDropHandle;
use waypost_api::Worker;
use waypost_core::config::find_program;

use super::bridge::SERVER;
use super::input::Input;
use crate::drivers::wire::MAX_PIECE_BYTES;
use crate::drivers::{Cause, Fault, Keys, Target};

/// To save its own files, once it has answered.
const GRACE: Duration = Duration::from_secs(2);
const KEPT_ERROR_BYTES: u64 = 4096;
const FLAGS: &str = "--print --input-format=stream-json --output-format=stream-json --verbose --include-partial-messages --tools= \
    --setting-sources= --strict-mcp-config --disable-slash-commands --permission-mode=dontAsk --no-session-persistence";
/// Only the gateway tries again, and only Waypost shortens a chat.
const VARIABLES: [(&str, &str); 11] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("LANG", "C.UTF-8"),
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("DISABLE_COMPACT", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
    ("ENABLE_TOOL_SEARCH", "false"),
];
/// What any program needs to start and to check a certificate. The sandbox may read these.
const SYSTEM: &str = "/usr/bin /usr/lib /usr/lib64 /usr/share/ca-certificates /usr/share/zoneinfo /bin /lib /lib64 /etc/ld.so.cache \
    /etc/ssl/certs /etc/pki/tls/certs /etc/pki/ca-trust/extracted";
const NO_SANDBOX: &str = "It needs Linux, bubblewrap, and a kernel that lets the server's user make namespaces. \
    Provide those, or turn the sandbox off.";

pub struct Process {
    child: Child,
    group: Pid,
    lines: FramedRead<ChildStdout, LinesCodec>,
    /// Feeds it, and gives the beginning of its standard error.
    errors: AbortOnDropHandle<String>,
    keys: Keys,
    _scratch: TempDir,
}

/// As the program sees them.
struct Places {
    waypost: PathBuf,
    program: PathBuf,
    home: PathBuf,
    scratch: PathBuf,
}

impl Process {
    /// With the socket on which it asks for all that it wants from outside.
    pub async fn start(
        target: &Target<'_>,
        worker: &Worker,
        home: &Path,
        bridge: &str,
        input: Input,
    ) -> Result<(Self, UnixListener), Fault> {
        let missing = format!(
            "The program “{}” was not found on the server. Install Claude Code, and give its whole path.",
            worker.program
        );
        let program = find_program(&worker.program)
            .and_then(|link| link.canonicalize().ok())
            .ok_or_else(|| Fault::own(Cause::NoProgram, missing))?;
        let failed = |error: std::io::Error| {
            Fault::own(
                Cause::NoProgram,
                format!("The program could not be started: {error}."),
            )
        };
        let (scratch, socket) = prepare(home, bridge, &input).await.map_err(failed)?;
        // An upgrade may have replaced the file.
        let waypost = std::env::current_exe()
            .map_err(failed)?
            .to_string_lossy()
            .trim_end_matches(" (deleted)")
            .into();
        let outside = Places {
            waypost,
            program,
            home: home.to_owned(),
            scratch: scratch.path().to_owned(),
        };
        let (mut command, places) = if worker.sandbox {
            sandboxed(&outside)?
        } else {
            (Command::new(&outside.waypost), outside)
        };

        command
            .arg("confine")
            .arg(places.scratch.join("socket"))
            .arg("--")
            .arg(&places.program)
            .args(FLAGS.split_whitespace());
        command
            .arg(format!("--model={}", input.model))
            .arg(format!("--allowedTools=mcp__{SERVER}"));
        command
            .arg("--system-prompt-file")
            .arg(places.scratch.join("system"))
            .arg("--mcp-config")
            .arg(places.scratch.join("mcp.json"));
        command
            .env_clear()
            .envs(VARIABLES)
            .envs([("HOME", &places.home), ("CLAUDE_CONFIG_DIR", &places.home)]);
        command
            .env("ANTHROPIC_BASE_URL", &target.provider.base_url)
            .envs(
                target
                    .keys
                    .key
                    .iter()
                    .map(|key| ("ANTHROPIC_API_KEY", key.expose())),
            );
        command.envs(
            input
                .max_output_tokens
                .map(|limit| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", limit.to_string())),
        );
        command
            .current_dir(scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(failed)?;

        let (Some(id), Some(mut stdin), Some(stdout), Some(mut stderr)) = (
            child.id(),
            child.stdin.take(),
            child.stdout.take(),
            child.stderr.take(),
        ) else {
            return Err(failed(std::io::ErrorKind::BrokenPipe.into()));
        };
        let errors = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut kept = Vec::new();
            let reading = async {
                (&mut stderr)
                    .take(KEPT_ERROR_BYTES)
                    .read_to_end(&mut kept)
                    .await?;
                tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
            };
            let _ = tokio::join!(
                async move { stdin.write_all(input.line.as_bytes()).await },
                reading
            );
            String::from_utf8_lossy(&kept).into_owned()
        }));
        let (group, lines) = (
            Pid::from_raw(id.cast_signed()),
            FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_PIECE_BYTES)),
        );
        Ok((
            Self {
                child,
                group,
                lines,
                errors,
                keys: target.keys.clone(),
                _scratch: scratch,
            },
            socket,
        ))
    }

    pub async fn next_line(&mut self) -> Result<Value, Fault> {
        while let Some(line) = self.lines.next().await {
            let line = line.map_err(|_| Fault::new(Cause::Garbled))?;
            if !line.trim().is_empty() {
                return serde_json::from_str(&line)
                    .map_err(|_| Fault::quoting(Cause::Garbled, None, &line, &self.keys));
            }
        }
        let said = timeout(GRACE, &mut self.errors)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        Err(match said.strip_prefix("bwrap: ") {
            Some(why) => Fault::own(
                Cause::NoSandbox,
                format!(
                    "{} {NO_SANDBOX}",
                    Fault::quoting(Cause::NoSandbox, None, why, &self.keys)
                ),
            ),
            None => Fault::quoting(Cause::Exited, None, &said, &self.keys),
        })
    }

    pub async fn let_end(mut self) {
        let _ = timeout(GRACE, async { while self.lines.next().await.is_some() {} }).await;
    }
}

impl Drop for Process {
    /// The child is not yet reaped, so its group cannot be another's. Bubblewrap takes its namespace with it.
    fn drop(&mut self) {
        let _ = killpg(self.group, Signal::SIGKILL);
        let _ = self.child.start_kill();
    }
}

/// Has Waypost print its version in a worker's sandbox.
pub async fn try_sandbox() -> Result<(), Fault> {
    let failed = |why: String| {
        Fault::own(
            Cause::NoSandbox,
            format!(
                "The sandbox could not be made: {}. {NO_SANDBOX}",
                why.trim()
            ),
        )
    };
    let (own, scratch) = std::env::current_exe()
        .and_then(|own| Ok((own, tempfile::tempdir()?)))
        .map_err(|error| failed(error.to_string()))?;
    let places = Places {
        waypost: own.clone(),
        program: own,
        home: scratch.path().into(),
        scratch: scratch.path().into(),
    };
    match sandboxed(&places)?
        .0
        .arg("--version")
        .env_clear()
        .output()
        .await
    {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(failed(String::from_utf8_lossy(&output.stderr).into_owned())),
        Err(error) => Err(failed(error.to_string())),
    }
}

/// The files are not arguments, which anyone on the machine can read.
async fn prepare(
    home: &Path,
    bridge: &str,
    input: &Input,
) -> std::io::Result<(TempDir, UnixListener)> {
    tokio::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(home)
        .await?;
    let scratch = tempfile::Builder::new()
        .prefix("waypost-worker-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let servers = if input.tools.is_empty() {
        json!({})
    } else {
        json!({SERVER: {"type": "http", "url": bridge}})
    };
    tokio::fs::write(
        scratch.path().join("mcp.json"),
        json!({"mcpServers": servers}).to_string(),
    )
    .await?;
    tokio::fs::write(scratch.path().join("system"), &input.system).await?;
    UnixListener::bind(scratch.path().join("socket")).map(|socket| (scratch, socket))
}

/// A command that ends in Waypost's own program, with where things are for it.
fn sandboxed(outside: &Places) -> Result<(Command, Places), Fault> {
    let bwrap = find_program("bwrap").ok_or_else(|| {
        Fault::own(
            Cause::NoSandbox,
            format!("The sandbox could not be made: bwrap was not found. {NO_SANDBOX}"),
        )
    })?;
    let [waypost, program, home, scratch] = [
        "/opt/waypost",
        "/opt/claude",
        "/home/worker",
        "/run/waypost",
    ]
    .map(PathBuf::from);
    let mut command = Command::new(bwrap);
    command.args("--unshare-all --die-with-parent --new-session --cap-drop ALL --hostname worker --proc /proc --dev /dev --tmpfs /tmp --chdir /tmp".split(' '));
    command.args(
        SYSTEM
            .split_whitespace()
            .flat_map(|path| ["--ro-bind-try", path, path]),
    );
    for (how, from, to) in [
        ("--ro-bind", &outside.waypost, &waypost),
        ("--ro-bind", &outside.program, &program),
        ("--ro-bind", &outside.scratch, &scratch),
        ("--bind", &outside.home, &home),
    ] {
        command.arg(how).arg(from).arg(to);
    }
    command.arg("--").arg(&waypost);
    Ok((
        command,
        Places {
            waypost,
            program,
            home,
            scratch,
        },
    ))
}
