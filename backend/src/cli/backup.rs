//! `backup` and `restore`. Each says what became of the secret key.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::terminal;
use crate::backup::{self, Backup, Manifest};
use crate::config::Config;
use crate::db::{Database, Location};
use crate::secrets::SealingKey;

#[derive(clap::Args)]
pub struct Options {
    /// A new file, such as waypost.zip
    file: PathBuf,
    /// Leave out the secret key. One from WAYPOST_SECRET_KEY is always left out
    #[arg(long)]
    without_key: bool,
}

pub async fn write(config: &Config, Options { file, without_key }: Options) -> Result<()> {
    ensure!(file.as_os_str() != "-", "A backup is written to a file, so give a name, such as waypost.zip.");
    let key = if without_key { None } else { SealingKey::find(config)? };
    // It does not migrate, so a new binary can back up what an old one is serving.
    let database = Database::connect(Location::find_existing(config)?, config).await?;
    let manifest = database.closing_after(async |pool| backup::write(pool, &file, key.as_ref()).await).await?;
    let key = match manifest.has_key {
        true => "It holds the secret key, so whoever has it can read the stored secrets.",
        false => "It does not hold the secret key. Keep that too: without it, stored secrets must be pasted again.",
    };
    terminal::print(&format!("Wrote {} to {}.\n{key}\n", contents(&manifest), file.display()))
}

pub async fn restore(config: &Config, file: &Path) -> Result<()> {
    let mut backup = Backup::open(file)?;
    let database = Database::connect(Location::find(config)?, config).await?;
    database.closing_after(async |pool| backup.restore(pool, config).await).await?;
    let key = match SealingKey::find(config)? {
        _ if config.new_secret_key => {
            "Start Waypost with --new-secret-key until you have pasted a stored secret again.".to_owned()
        }
        Some(key) => format!("The secret key is the one in {}.", key.place()),
        None => "It has no stored secrets, so the first start makes a new secret key.".to_owned(),
    };
    let made_at = backup.manifest.made_at.format("%Y-%m-%d %H:%M UTC");
    terminal::print(&format!("Restored {}, as of {made_at}.\n{key}\n", contents(&backup.manifest)))
}

fn contents(manifest: &Manifest) -> String {
    let [chats, steps, secrets] =
        [("chats", "chat"), ("steps", "step"), ("secrets", "stored secret")].map(|(table, word)| {
            let rows = manifest.rows.get(table).copied().unwrap_or_default();
            format!("{rows} {word}{}", if rows == 1 { "" } else { "s" })
        });
    format!("{chats}, {steps} and {secrets}")
}
