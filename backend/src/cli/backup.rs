//! `backup` and `restore`. Each says what became of the secret key.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use waypost_core::config::Config;
use waypost_maintenance::backup::{self, Backup, Manifest};
use waypost_missions::PausedWork;
use waypost_store::db::{DataFolder, Database, Location};
use waypost_store::secrets::SealingKey;

use super::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// A new file, such as waypost.zip
    file: PathBuf,
    /// Leave out the secret key. One from WAYPOST_SECRET_KEY is always left out
    #[arg(long)]
    without_key: bool,
}

pub async fn write(config: &Config, Options { file, without_key }: Options) -> Result<()> {
    ensure!(
        file.as_os_str() != "-",
        "A backup is written to a file, so give a name, such as waypost.zip."
    );
    let key = if without_key {
        None
    } else {
        SealingKey::find(config)?
    };
    // It does not migrate, so a new binary can back up what an old one is serving.
    let database = Database::connect(Location::find_existing(config)?, config).await?;
    let manifest = database
        .closing_after(async |pool| backup::write(pool, &file, key.as_ref()).await)
        .await?;
    let key = match manifest.has_key {
        true => "It holds the secret key, so whoever has it can read the stored secrets.",
        false => {
            "It does not hold the secret key. Keep that too: without it, stored secrets must be pasted again."
        }
    };
    terminal::print(&format!(
        "Wrote {} to {}.\n{key}\n",
        contents(&manifest),
        file.display()
    ))
}

pub async fn restore(config: &Config, file: &Path) -> Result<()> {
    let mut backup = Backup::open(file)?;
    let folder_before = FolderContents::of(config.data_dir()?);
    let paused = restore_paused(&mut backup, config)
        .await
        .inspect_err(|_| folder_before.remove_additions())?;
    let key = match SealingKey::find(config)? {
        _ if config.new_secret_key => {
            "Start Waypost with --new-secret-key until you have pasted a stored secret again."
                .to_owned()
        }
        Some(key) => format!("The secret key is the one in {}.", key.place()),
        None => "It has no stored secrets, so the first start makes a new secret key.".to_owned(),
    };
    let made_at = backup.manifest.made_at.format("%Y-%m-%d %H:%M UTC");
    terminal::print(&format!(
        "Restored {}, as of {made_at}.\n{key}\n",
        contents(&backup.manifest)
    ))?;
    if paused.missions == 0 && paused.schedules == 0 {
        return Ok(());
    }
    terminal::print(&format!(
        "Paused {} and {}, so that nothing repeats what it did after the backup. Their owners can resume them under Missions.\n",
        counted(paused.missions, "unfinished mission"),
        counted(paused.schedules, "schedule")
    ))
}

async fn restore_paused(backup: &mut Backup, config: &Config) -> Result<PausedWork> {
    let database = Database::connect(Location::find(config)?, config).await?;
    let restore = async |pool: &_| {
        let mut tx = backup.restore(pool, config).await?;
        let paused = waypost_missions::pause_restored_work(&mut tx).await?;
        tx.commit().await?;
        Ok(paused)
    };
    database.closing_after(restore).await
}

/// What a data folder held before a restore, so that one which fails can take away its secret key and its Postgres.
struct FolderContents {
    folder: PathBuf,
    existed: bool,
    /// Those of [`DataFolder::ENTRIES`] that were not there.
    absent: Vec<PathBuf>,
}

impl FolderContents {
    fn of(folder: PathBuf) -> Self {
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
        // If a Waypost holds the folder, then what is in it is that one's.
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

fn contents(manifest: &Manifest) -> String {
    let [chats, steps, secrets] = [
        ("chats", "chat"),
        ("steps", "step"),
        ("secrets", "stored secret"),
    ]
    .map(|(table, word)| counted(manifest.rows.get(table).copied().unwrap_or_default(), word));
    format!("{chats}, {steps} and {secrets}")
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
