//! `waypost backup` and `waypost restore`. Each says where the secret key is, because stored
//! secrets cannot be read without it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use waypost_core::config::Config;
use waypost_maintenance::backup::{self, Backup, Manifest};
use waypost_missions::PausedWork;
use waypost_store::db::{DataFolder, Database, Location};
use waypost_store::secrets::SealingKey;

use super::terminal::{pluralize, print_line};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to create, such as waypost.zip
    file: PathBuf,
    /// Leave the secret key out of the backup. A key from WAYPOST_SECRET_KEY is always left out
    #[arg(long)]
    without_key: bool,
}

pub async fn write(config: &Config, args: BackupArgs) -> Result<()> {
    let BackupArgs { file, without_key } = args;
    ensure!(
        file.as_os_str() != "-",
        "A backup is written to a file, so give a name, such as waypost.zip."
    );
    let key = if without_key {
        None
    } else {
        SealingKey::find(config)?
    };
    // `connect` does not migrate, so a new binary can back up a database that an old one is
    // serving.
    let database = Database::connect(Location::find_existing(config)?, config).await?;
    let manifest = database
        .closing_after(async |pool| backup::write(pool, &file, key.as_ref()).await)
        .await?;
    print_line(&format!(
        "Wrote {} to {}.",
        summary(&manifest),
        file.display()
    ))?;
    if manifest.has_key {
        print_line("It holds the secret key, so whoever has it can read the stored secrets.")
    } else {
        print_line(
            "It does not hold the secret key. Keep that too: without it, stored secrets must be \
             pasted again.",
        )
    }
}

pub async fn restore(config: &Config, file: &Path) -> Result<()> {
    let mut backup = Backup::open(file)?;
    let folder_before = FolderSnapshot::take(config.data_dir()?);
    let paused = restore_and_pause(&mut backup, config)
        .await
        .inspect_err(|_| folder_before.remove_additions())?;
    let key_advice = match SealingKey::find(config)? {
        _ if config.new_secret_key => {
            "Start Waypost with --new-secret-key until you have pasted a stored secret again."
                .to_owned()
        }
        Some(key) => format!("The secret key is the one in {}.", key.source()),
        None => "It has no stored secrets, so the first start makes a new secret key.".to_owned(),
    };
    let made_at = backup.manifest.made_at.format("%Y-%m-%d %H:%M UTC");
    let contents = summary(&backup.manifest);
    print_line(&format!("Restored {contents}, as of {made_at}."))?;
    print_line(&key_advice)?;
    if paused.missions == 0 && paused.schedules == 0 {
        return Ok(());
    }
    print_line(&format!(
        "Paused {} and {}, so that nothing repeats what it did after the backup. Their owners can \
         resume them under Missions.",
        pluralize(paused.missions, "unfinished mission"),
        pluralize(paused.schedules, "schedule")
    ))
}

/// Restores the backup, and pauses its missions and schedules in the same transaction.
async fn restore_and_pause(backup: &mut Backup, config: &Config) -> Result<PausedWork> {
    let database = Database::connect(Location::find(config)?, config).await?;
    let restore = async |pool: &_| {
        let mut tx = backup.restore(pool, config).await?;
        let paused = waypost_missions::pause_restored_work(&mut tx).await?;
        tx.commit().await?;
        Ok(paused)
    };
    database.closing_after(restore).await
}

/// What the data folder held before a restore. If the restore fails, this is used to remove the
/// secret key and the Postgres that it created.
struct FolderSnapshot {
    folder: PathBuf,
    existed: bool,
    /// The entries of [`DataFolder::ENTRIES`] that did not exist.
    absent: Vec<PathBuf>,
}

impl FolderSnapshot {
    fn take(folder: PathBuf) -> Self {
        let is_absent = |path: &PathBuf| {
            path.symlink_metadata()
                .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        };
        let absent = DataFolder::ENTRIES
            .iter()
            .map(|name| folder.join(name))
            .filter(is_absent)
            .collect();
        Self {
            existed: folder.exists(),
            folder,
            absent,
        }
    }

    fn remove_additions(&self) {
        // If another Waypost has locked the folder, then the files belong to that one.
        let Ok(Some(_lock)) = DataFolder::lock(&self.folder) else {
            return;
        };
        for path in &self.absent {
            let _ = if path.is_dir() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            };
        }
        if !self.existed {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

/// Describes a backup's size, such as “3 chats, 12 steps and 1 stored secret”.
fn summary(manifest: &Manifest) -> String {
    let rows_in = |table: &str| manifest.rows.get(table).copied().unwrap_or_default();
    let chats = pluralize(rows_in("chats"), "chat");
    let steps = pluralize(rows_in("steps"), "step");
    let secrets = pluralize(rows_in("secrets"), "stored secret");
    format!("{chats}, {steps} and {secrets}")
}
