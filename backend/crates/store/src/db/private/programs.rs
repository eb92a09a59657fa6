//! Runs Postgres's programs, and prepares the folders that they use.
//!
//! Postgres refuses to run as root. So when Waypost is root, the programs run as another user.

use std::fs::{self, DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{User, geteuid};

use super::data_folder::ROLE;

/// A clean shutdown may take this long. Postgres can miss the request for one while it recovers
/// from a crash.
pub(super) const CLEAN_STOP_TIMEOUT: Duration = Duration::from_secs(5);

const MODE_OWNER_ONLY: u32 = 0o700;
/// These bits let everyone enter a folder, but not list it.
const MODE_OTHERS_MAY_ENTER: u32 = 0o011;

/// The programs of one installation of Postgres.
pub(super) struct Programs {
    bin: PathBuf,
    /// The user that they run as, or `None` for the current one.
    user: Option<User>,
}

impl Programs {
    pub fn new(bin: PathBuf, cluster: &Path) -> Result<Self> {
        let user = if geteuid().is_root() {
            Some(unprivileged_user(cluster)?)
        } else {
            None
        };
        Ok(Self { bin, user })
    }

    /// Builds the command for one of Postgres's programs, or for any program by its absolute path.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.bin.join(program));
        // Providers' keys stay out of its environment.
        command.env_clear().env("LC_ALL", "C");
        command.current_dir("/").stdin(Stdio::null());
        // Its own process group keeps Ctrl-C from reaching it before Waypost has saved its runs.
        command.process_group(0);
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    /// Stops a Postgres that an earlier Waypost left running, cleanly if it can.
    pub fn stop_leftover(&self, cluster: &Path) -> Result<()> {
        let timeout = format!("--timeout={}", CLEAN_STOP_TIMEOUT.as_secs());
        let clean_stop = self
            .command("pg_ctl")
            .args(["stop", "--mode=fast", &timeout, "-D"])
            .arg(cluster)
            .output()?;
        if !clean_stop.status.success() {
            self.command("pg_ctl")
                .args(["stop", "--mode=immediate", "-D"])
                .arg(cluster)
                .output()?;
        }
        Ok(())
    }

    /// Lets Postgres's user enter the data folder, and checks that it can get there.
    pub fn grant_access_to(&self, data_folder: &Path) -> Result<()> {
        let Some(user) = &self.user else {
            return Ok(());
        };
        let mode = fs::metadata(data_folder)?.mode() | MODE_OTHERS_MAY_ENTER;
        fs::set_permissions(data_folder, Permissions::from_mode(mode))?;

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

    /// Makes a folder that only Postgres's user can enter. Nothing else guards the socket.
    pub fn create_private_folder(&self, path: &Path) -> Result<()> {
        let other_uid = self.user.as_ref().map(|user| user.uid.as_raw());
        match DirBuilder::new().mode(MODE_OWNER_ONLY).create(path) {
            Ok(()) => chown(path, other_uid, None)?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => bail!("The folder {} cannot be made: {error}.", path.display()),
        }

        let metadata = fs::symlink_metadata(path)?;
        let expected_uid = other_uid.unwrap_or_else(|| geteuid().as_raw());
        ensure!(
            metadata.is_dir() && metadata.uid() == expected_uid,
            "{} belongs to another user, so remove it or run Waypost as that user.",
            path.display()
        );
        fs::set_permissions(path, Permissions::from_mode(MODE_OWNER_ONLY))?;
        Ok(())
    }

    /// Runs `initdb` in a folder beside the cluster's, and then renames that. So a first start that
    /// is cut short leaves no half-made cluster.
    pub fn create_cluster(&self, cluster: &Path) -> Result<()> {
        let draft = cluster.with_extension("new");
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        self.create_private_folder(&draft)?;

        // The C locale keeps indexes valid when the system's collation changes.
        let initdb = self
            .command("initdb")
            .args(["--username", ROLE, "--auth=trust"])
            .args(["--encoding=UTF8", "--locale=C"])
            .arg("-D")
            .arg(&draft)
            .output()
            .with_context(|| format!("Postgres in {} cannot be run", self.bin.display()))?;
        ensure!(
            initdb.status.success(),
            "initdb failed: {}",
            String::from_utf8_lossy(&initdb.stderr).trim()
        );

        fs::rename(draft, cluster)?;
        Ok(())
    }
}

/// Picks the user that runs Postgres when Waypost is root: the cluster's owner, or else `postgres`,
/// or else `nobody`.
fn unprivileged_user(cluster: &Path) -> Result<User> {
    let usual_users = ["postgres", "nobody"]
        .into_iter()
        .filter_map(|name| User::from_name(name).ok().flatten());
    owner_of(cluster)
        .into_iter()
        .chain(usual_users)
        .find(|user| !user.uid.is_root())
        .context("Postgres cannot run as root, and this system has no user “postgres” or “nobody”.")
}

fn owner_of(path: &Path) -> Option<User> {
    let metadata = fs::metadata(path).ok()?;
    User::from_uid(metadata.uid().into()).ok().flatten()
}
