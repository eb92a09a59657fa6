//! The data folder: its lock, and the paths of what the private Postgres keeps in it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

/// The Postgres role that owns the cluster, and that Waypost connects as.
pub(super) const ROLE: &str = "waypost";
/// Postgres opens no TCP port. This number is only part of the socket's name.
pub(super) const PORT: u16 = 5432;
pub(super) const SOCKET_FILE: &str = ".s.PGSQL.5432";
/// The longest path of a socket, which is the shorter of Linux's and macOS's limits.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// A data folder that no other Waypost is using. Without the lock, a second Waypost would attach to
/// the first one's Postgres.
pub struct DataFolder {
    pub(super) path: PathBuf,
    _lock: File,
}

impl DataFolder {
    /// These are all the entries that starting a private Postgres and storing a secret key can put
    /// into the folder.
    pub const ENTRIES: [&str; 7] = [
        "postgres",
        "postgres.new",
        "postgres.log",
        "programs",
        "socket",
        "secret.key",
        "lock",
    ];

    /// Creates the folder if needed, and locks it. Returns `None` if another process holds the
    /// lock.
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

    pub(super) fn log_file(&self) -> PathBuf {
        self.path.join("postgres.log")
    }
}

pub fn cluster_folder(data_folder: &Path) -> PathBuf {
    data_folder.join("postgres")
}

/// Returns the folder of Postgres's socket. It is in the data folder, unless the socket's path
/// would then be too long.
pub fn socket_folder(data_folder: &Path) -> PathBuf {
    let data_folder = data_folder
        .canonicalize()
        .unwrap_or_else(|_| data_folder.to_owned());
    let inside = data_folder.join("socket");
    if inside.join(SOCKET_FILE).as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
        return inside;
    }

    let digest = Sha256::digest(data_folder.as_os_str().as_encoded_bytes());
    let suffix: String = digest[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    PathBuf::from(format!("/tmp/waypost-{suffix}"))
}

/// Returns the options that reach the private Postgres of a data folder, whichever process runs it.
pub fn connect_options(data_folder: &Path) -> PgConnectOptions {
    PgConnectOptions::new_without_pgpass()
        .socket(socket_folder(data_folder))
        .port(PORT)
        .username(ROLE)
        .database("postgres")
        .ssl_mode(PgSslMode::Disable)
}
