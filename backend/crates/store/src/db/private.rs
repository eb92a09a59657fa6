//! The private Postgres: a cluster in the data folder, on a unix socket, that lives and dies with this process.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::{Statvfs, statvfs};
use nix::unistd::{Pid, User, geteuid};
use sha2::{Digest, Sha256};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{Connection, PgConnection};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use waypost_core::config::PostgresPrograms;

use super::installation;

const ROLE: &str = "waypost";
const SOCKET: &str = ".s.PGSQL.5432";
/// The shorter of Linux's and macOS's limits.
const MAX_SOCKET_PATH: usize = 103;
/// How long a clean shutdown may take. Postgres can miss the request for one while it recovers from a crash.
const CLEAN_STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// With less free space than one segment of its write-ahead log, Postgres cannot go on.
const MIN_FREE_BYTES: u128 = 16 << 20;

/// A data folder that no other Waypost is using. Without the lock, a second copy would attach to the first one's Postgres.
pub struct DataFolder {
    path: PathBuf,
    _lock: File,
}

pub struct PrivatePostgres {
    folder: DataFolder,
    pid: Pid,
    exited: CancellationToken,
}

impl DataFolder {
    /// All that starting a private Postgres and storing a secret key can put into the folder.
    pub const ENTRIES: [&str; 7] = [
        "postgres",
        "postgres.new",
        "postgres.log",
        "programs",
        "socket",
        "secret.key",
        "lock",
    ];

    /// `None` if another process holds the folder.
    pub fn lock(path: &Path) -> Result<Option<Self>> {
        let unusable = || format!("The data folder {} cannot be used", path.display());
        fs::create_dir_all(path).with_context(unusable)?;
        let lock = File::create(path.join("lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self {
                path: path.to_owned(),
                _lock: lock,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    fn log(&self) -> PathBuf {
        self.path.join("postgres.log")
    }
}

impl PrivatePostgres {
    pub async fn start(folder: DataFolder, settings: &PostgresPrograms) -> Result<Self> {
        let cluster = folder.path.join("postgres");
        let sockets = socket_folder(&folder.path);
        let programs = Programs {
            bin: installation::find(&folder.path, &cluster, settings)
                .await?
                .bin,
            user: unprivileged_user(&cluster)?,
        };
        programs.admit_to(&folder.path)?;
        programs.own_folder(&sockets)?;
        if !cluster.join("PG_VERSION").exists() {
            programs.create_cluster(&cluster)?;
        }
        if UnixStream::connect(sockets.join(SOCKET)).is_ok() {
            // The folder is locked, so this one was left by a Waypost that was killed. If the stop
            // fails because it has just ended, all is well; otherwise the start below says why.
            programs.stop_leftover(&cluster)?;
        }

        let mut command = programs.command("postgres");
        command
            .arg("-D")
            .arg(&cluster)
            .args(["-p", "5432", "-c", "listen_addresses=", "-k"]);
        command
            .arg(format!("\"{}\"", sockets.display()))
            .stdout(Stdio::null())
            .stderr(File::create(folder.log())?);
        let (pid, exited) = spawn_tied(command).await?;
        let postgres = Self {
            folder,
            pid,
            exited,
        };
        tokio::select! {
            () = postgres.accepting() => {}
            error = postgres.lost() => return Err(error),
        }
        Ok(postgres)
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        connect_options(&self.folder.path)
    }

    /// Has no deadline, because recovery after a crash takes as long as it takes.
    async fn accepting(&self) {
        while PgConnection::connect_with(&self.connect_options())
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub(super) async fn lost(&self) -> anyhow::Error {
        self.exited.cancelled().await;
        let log = fs::read_to_string(self.folder.log()).unwrap_or_default();
        let log_path = self.folder.log();
        if log.contains("No space left on device") || is_disk_full(&self.folder.path) {
            return anyhow!(
                "The private Postgres stopped because the disk of {} is full. Free some space; its log is {}.",
                self.folder.path.display(),
                log_path.display()
            );
        }
        anyhow!(
            "The private Postgres stopped ({}); its log is {}.",
            cause_in(&log),
            log_path.display()
        )
    }

    /// Asks for a clean shutdown, and then for an immediate one. That loses no commit: the next start replays the log.
    pub async fn stop(self) {
        if self.exited.is_cancelled() || kill(self.pid, Signal::SIGINT).is_err() {
            return;
        }
        if tokio::time::timeout(CLEAN_STOP_TIMEOUT, self.exited.cancelled())
            .await
            .is_ok()
        {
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

/// Postgres's log is on the same disk, so when that is full the log may not say so.
fn is_disk_full(folder: &Path) -> bool {
    let free_bytes =
        |disk: Statvfs| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    statvfs(folder).is_ok_and(|disk| free_bytes(disk) < MIN_FREE_BYTES)
}

/// The line of Postgres's log that best says why it stopped. While it goes down, it logs a FATAL line for each
/// connection that it refuses or ends, and those name no cause.
fn cause_in(log: &str) -> &str {
    let is_about_a_client = |line: &str| {
        [
            "the database system is",
            "terminating connection",
            "connection to client lost",
        ]
        .iter()
        .any(|words| line.contains(words))
    };
    let is_cause = |line: &&str| {
        line.contains("PANIC") || (line.contains("FATAL") && !is_about_a_client(line))
    };
    log.lines()
        .rfind(is_cause)
        .or(log.lines().last())
        .unwrap_or("no message")
}

pub fn connect_options(data_folder: &Path) -> PgConnectOptions {
    let options = PgConnectOptions::new_without_pgpass()
        .socket(socket_folder(data_folder))
        .port(5432);
    options
        .username(ROLE)
        .database("postgres")
        .ssl_mode(PgSslMode::Disable)
}

pub fn socket_folder(data_folder: &Path) -> PathBuf {
    let data_folder = data_folder
        .canonicalize()
        .unwrap_or_else(|_| data_folder.to_owned());
    let inside = data_folder.join("socket");
    if inside.join(SOCKET).as_os_str().len() <= MAX_SOCKET_PATH {
        return inside;
    }
    let digest = Sha256::digest(data_folder.as_os_str().as_encoded_bytes());
    let name: String = digest[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    PathBuf::from(format!("/tmp/waypost-{name}"))
}

/// Who runs Postgres when Waypost is root, which Postgres refuses to be.
fn unprivileged_user(cluster: &Path) -> Result<Option<User>> {
    if !geteuid().is_root() {
        return Ok(None);
    }
    let owner = fs::metadata(cluster)
        .ok()
        .and_then(|cluster| User::from_uid(cluster.uid().into()).ok()?);
    let usual = ["postgres", "nobody"]
        .into_iter()
        .filter_map(|name| User::from_name(name).ok()?);
    let user = owner
        .into_iter()
        .chain(usual)
        .find(|user| !user.uid.is_root());
    user.map(Some)
        .context("Postgres cannot run as root, and this system has no user “postgres” or “nobody”.")
}

/// An installation's programs, and the user they run as if that is not the current one.
struct Programs {
    bin: PathBuf,
    user: Option<User>,
}

impl Programs {
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.bin.join(program));
        // Providers' keys stay out of its environment. Its own process group keeps Ctrl-C from
        // reaching it before Waypost has saved its runs.
        command
            .env_clear()
            .env("LC_ALL", "C")
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0);
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    fn stop_leftover(&self, cluster: &Path) -> Result<()> {
        let timeout = format!("--timeout={}", CLEAN_STOP_TIMEOUT.as_secs());
        let clean = self
            .command("pg_ctl")
            .args(["stop", "--mode=fast", &timeout, "-D"])
            .arg(cluster)
            .output()?;
        if !clean.status.success() {
            self.command("pg_ctl")
                .args(["stop", "--mode=immediate", "-D"])
                .arg(cluster)
                .output()?;
        }
        Ok(())
    }

    fn admit_to(&self, data_folder: &Path) -> Result<()> {
        let Some(user) = &self.user else {
            return Ok(());
        };
        let mode = fs::metadata(data_folder)?.mode();
        fs::set_permissions(data_folder, fs::Permissions::from_mode(mode | 0o011))?;
        let entered = self
            .command("/bin/sh")
            .args(["-c", "cd \"$0\""])
            .arg(data_folder)
            .output()?;
        ensure!(
            entered.status.success(),
            "Postgres cannot run as root and the user “{}” cannot reach {}, \
             so set WAYPOST_DATA_DIR to a folder such as /var/lib/waypost.",
            user.name,
            data_folder.display()
        );
        Ok(())
    }

    /// Makes a folder that only Postgres's user can enter, which is all that guards the socket.
    fn own_folder(&self, path: &Path) -> Result<()> {
        match DirBuilder::new().mode(0o700).create(path) {
            Ok(()) => chown(path, self.user.as_ref().map(|user| user.uid.as_raw()), None)?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => bail!("The folder {} cannot be made: {error}.", path.display()),
        }
        let found = fs::symlink_metadata(path)?;
        let owner = self.user.as_ref().map_or_else(geteuid, |user| user.uid);
        ensure!(
            found.is_dir() && found.uid() == owner.as_raw(),
            "{} belongs to another user, so remove it or run Waypost as that user.",
            path.display()
        );
        Ok(fs::set_permissions(
            path,
            fs::Permissions::from_mode(0o700),
        )?)
    }

    /// Works in a folder beside the cluster's, so that a first start that is cut short leaves no half cluster.
    fn create_cluster(&self, cluster: &Path) -> Result<()> {
        let draft = cluster.with_extension("new");
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        self.own_folder(&draft)?;
        // The C locale keeps indexes valid when the system's collation changes.
        let settings = [
            "--username",
            ROLE,
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "-D",
        ];
        let made = self.command("initdb").args(settings).arg(&draft).output();
        let made =
            made.with_context(|| format!("Postgres in {} cannot be run", self.bin.display()))?;
        ensure!(
            made.status.success(),
            "initdb failed: {}",
            String::from_utf8_lossy(&made.stderr).trim()
        );
        Ok(fs::rename(draft, cluster)?)
    }
}

/// Starts a child that gets SIGINT when this process dies. That signal follows the spawning
/// thread, so the child has a thread of its own, which lasts as long as it does.
async fn spawn_tied(mut command: Command) -> Result<(Pid, CancellationToken)> {
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    // SAFETY: the closure makes one system call and allocates nothing, so it is safe between fork and exec.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?));
    }
    let (started, pid) = oneshot::channel();
    let exited = CancellationToken::new();
    let guard = exited.clone().drop_guard();
    std::thread::spawn(move || {
        let _guard = guard;
        match command.spawn() {
            Ok(mut child) => {
                let _ = started.send(Ok(Pid::from_raw(child.id().cast_signed())));
                let _ = child.wait();
            }
            Err(error) => drop(started.send(Err(error))),
        }
    });
    Ok((pid.await?.context("Postgres could not be started")?, exited))
}
