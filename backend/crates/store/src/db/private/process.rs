//! Starts the private Postgres as a child process, watches it and stops it.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use waypost_core::config::PostgresPrograms;

use super::data_folder::{self, DataFolder, PORT, SOCKET_FILE};
use super::installation;
use super::programs::{CLEAN_STOP_TIMEOUT, Programs};

const READY_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// With less free space than one segment of its write-ahead log, Postgres cannot go on.
const MIN_FREE_BYTES: u128 = 16 << 20;
/// While Postgres goes down, it logs a FATAL line with one of these phrases for each connection
/// that it refuses or ends. Those lines name no cause.
const CLIENT_PHRASES: [&str; 3] = [
    "the database system is",
    "terminating connection",
    "connection to client lost",
];

pub struct PrivatePostgres {
    folder: DataFolder,
    pid: Pid,
    /// This is cancelled when the process has exited.
    exited: CancellationToken,
}

impl PrivatePostgres {
    /// Starts Postgres, and waits until it accepts connections. The first start creates the
    /// cluster.
    pub async fn start(folder: DataFolder, settings: &PostgresPrograms) -> Result<Self> {
        let cluster = data_folder::cluster_folder(&folder.path);
        let sockets = data_folder::socket_folder(&folder.path);
        let bin = installation::find(&folder.path, &cluster, settings).await?;
        let programs = Programs::new(bin, &cluster)?;

        programs.grant_access_to(&folder.path)?;
        programs.create_private_folder(&sockets)?;
        if !cluster.join("PG_VERSION").exists() {
            programs.create_cluster(&cluster)?;
        }
        if UnixStream::connect(sockets.join(SOCKET_FILE)).is_ok() {
            // The folder is locked, so this Postgres was left by a Waypost that was killed. If the
            // stop fails because it has just ended, all is well. Otherwise the start says why.
            programs.stop_leftover(&cluster)?;
        }

        let mut command = programs.command("postgres");
        command
            .arg("-D")
            .arg(&cluster)
            .args(["-p", &PORT.to_string()])
            .args(["-c", "listen_addresses="])
            .args(["-k", &format!("\"{}\"", sockets.display())])
            .stdout(Stdio::null())
            .stderr(File::create(folder.log_file())?);
        let (pid, exited) = spawn_tied_to_this_process(command).await?;

        let postgres = Self {
            folder,
            pid,
            exited,
        };
        tokio::select! {
            () = postgres.wait_until_ready() => {}
            error = postgres.wait_for_exit() => return Err(error),
        }
        Ok(postgres)
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        data_folder::connect_options(&self.folder.path)
    }

    /// Waits with no deadline, because recovery after a crash can take any length of time.
    async fn wait_until_ready(&self) {
        while PgConnection::connect_with(&self.connect_options())
            .await
            .is_err()
        {
            tokio::time::sleep(READY_POLL_INTERVAL).await;
        }
    }

    /// Waits until Postgres has exited, and returns an error that says why it did.
    pub async fn wait_for_exit(&self) -> anyhow::Error {
        self.exited.cancelled().await;

        let log_file = self.folder.log_file();
        let log = fs::read_to_string(&log_file).unwrap_or_default();
        // The log is on the same disk as the data, so it may not say that the disk is full.
        if log.contains("No space left on device") || is_disk_full(&self.folder.path) {
            return anyhow!(
                "The private Postgres stopped because the disk of {} is full. \
                 Free some space; its log is {}.",
                self.folder.path.display(),
                log_file.display()
            );
        }
        anyhow!(
            "The private Postgres stopped ({}); its log is {}.",
            exit_cause(&log),
            log_file.display()
        )
    }

    /// Asks for a clean shutdown, and if that takes too long, for an immediate one. The latter
    /// loses no commit, because the next start replays the write-ahead log.
    pub async fn stop(self) {
        if self.exited.is_cancelled() {
            return;
        }
        if kill(self.pid, Signal::SIGINT).is_err() {
            return;
        }
        let clean_stop = tokio::time::timeout(CLEAN_STOP_TIMEOUT, self.exited.cancelled()).await;
        if clean_stop.is_ok() {
            return;
        }

        tracing::warn!(
            "Postgres did not stop within {CLEAN_STOP_TIMEOUT:?}, so it is told to quit at once"
        );
        if kill(self.pid, Signal::SIGQUIT).is_ok() {
            self.exited.cancelled().await;
        }
    }
}

fn is_disk_full(folder: &Path) -> bool {
    let Ok(disk) = statvfs(folder) else {
        return false;
    };
    let free_bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    free_bytes < MIN_FREE_BYTES
}

/// Returns the line of Postgres's log that best says why it stopped.
fn exit_cause(log: &str) -> &str {
    let cause = log.lines().rfind(|line| names_a_cause(line));
    cause.or(log.lines().last()).unwrap_or("no message")
}

fn names_a_cause(line: &str) -> bool {
    let is_about_a_client = CLIENT_PHRASES.iter().any(|phrase| line.contains(phrase));
    line.contains("PANIC") || (line.contains("FATAL") && !is_about_a_client)
}

/// Starts a child that, on Linux, gets SIGINT when this process dies. Returns its id, and a token
/// that is cancelled when it exits.
///
/// Linux sends that signal when the spawning thread ends, so the child gets a thread of its own,
/// which lasts as long as the child does.
async fn spawn_tied_to_this_process(mut command: Command) -> Result<(Pid, CancellationToken)> {
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    // SAFETY: The closure makes one system call and allocates nothing, so it is safe between fork
    // and exec.
    unsafe {
        use std::os::unix::process::CommandExt;
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?));
    }

    let (pid_sender, pid_receiver) = oneshot::channel();
    let exited = CancellationToken::new();
    let cancel_on_drop = exited.clone().drop_guard();
    std::thread::spawn(move || {
        let _cancel_on_drop = cancel_on_drop;
        match command.spawn() {
            Ok(mut child) => {
                let pid = Pid::from_raw(child.id().cast_signed());
                let _ = pid_sender.send(Ok(pid));
                let _ = child.wait();
            }
            Err(error) => {
                let _ = pid_sender.send(Err(error));
            }
        }
    });

    let pid = pid_receiver
        .await?
        .context("Postgres could not be started")?;
    Ok((pid, exited))
}
