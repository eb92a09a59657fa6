//! Finds an installed Postgres. Where there is none, it has one downloaded, or says how to get one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};
use waypost_core::config::PostgresPrograms;

use super::{OLDEST_MAJOR, download};

/// Folders that hold one folder for each version: Debian's, Red Hat's and Homebrew's.
const VERSIONED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

pub struct Installation {
    pub bin: PathBuf,
    major: u32,
}

/// The Postgres that made the data folder's cluster, or the newest one if there is no cluster yet.
pub async fn find(
    data_folder: &Path,
    cluster: &Path,
    settings: &PostgresPrograms,
) -> Result<Installation> {
    let (downloads, made_by) = (
        data_folder.join("programs"),
        fs::read_to_string(cluster.join("PG_VERSION")).ok(),
    );
    let look = || {
        let folders = settings
            .bin
            .clone()
            .map_or_else(usual_folders, |folder| vec![folder]);
        folders
            .into_iter()
            .chain(bins_in(&downloads, ""))
            .filter_map(|folder| inspect(&folder))
            .collect::<Vec<_>>()
    };
    let (mut found, mut failure) = (look(), String::new());
    // Whoever names a folder wants no download, unless they name an archive too.
    let may_download = settings.bin.is_none() || settings.archive.is_some();
    if found.is_empty()
        && may_download
        && made_by
            .as_ref()
            .is_none_or(|major| major.trim() == download::MAJOR)
    {
        failure = match download::fetch(settings, &downloads).await {
            Ok(()) => "The one that was downloaded does not run on this system. ".to_owned(),
            Err(error) => format!(
                "The download failed: {}. ",
                error.root_cause().to_string().trim_end_matches('.')
            ),
        };
        found = look();
    }
    found.sort_by_key(|installation| std::cmp::Reverse(installation.major));
    let Some(newest) = found.first().map(|installation| installation.major) else {
        let os_release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let place = settings
            .bin
            .as_ref()
            .map_or("installed".to_owned(), |folder| {
                format!("in {}", folder.display())
            });
        bail!(
            "Waypost needs Postgres {OLDEST_MAJOR} or later, and none is {place}. \
             {failure}Install it, or set DATABASE_URL:\n\n    {}",
            install_command(env::consts::OS, &os_release)
        );
    };
    let made_by = made_by.unwrap_or_else(|| newest.to_string());
    let made_by = made_by.trim();
    match found
        .into_iter()
        .find(|installation| installation.major.to_string() == made_by)
    {
        Some(installation) => Ok(installation),
        None => bail!(
            "The data in {} is from Postgres {made_by} but Postgres {newest} is installed, \
             so install Postgres {made_by} as well, after which `waypost backup` and `restore` can move the data on.",
            cluster.display()
        ),
    }
}

fn usual_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(output(Command::new("pg_config").arg("--bindir")).map(PathBuf::from));
    folders.extend(
        VERSIONED
            .into_iter()
            .flat_map(|(parent, prefix)| bins_in(Path::new(parent), prefix)),
    );
    folders
}

fn bins_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let versions = fs::read_dir(parent).into_iter().flatten().flatten();
    let ours = versions.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    ours.map(|entry| entry.path().join("bin")).collect()
}

fn inspect(folder: &Path) -> Option<Installation> {
    // A link on PATH stands alone; its target has `initdb` beside it.
    let postgres = folder.join("postgres").canonicalize().ok()?;
    let bin = postgres
        .parent()
        .filter(|bin| bin.join("initdb").is_file())?
        .to_owned();
    let version = output(Command::new(&postgres).arg("--version"))?;
    let major = version
        .split(|c: char| !c.is_ascii_digit())
        .find_map(|digits| digits.parse().ok())?;
    (major >= OLDEST_MAJOR).then_some(Installation { bin, major })
}

fn output(command: &mut Command) -> Option<String> {
    let output = command
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn install_command(os: &str, os_release: &str) -> &'static str {
    let ids = os_release
        .lines()
        .filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
    let by_family = ids
        .flat_map(|ids| ids.trim_matches('"').split(' '))
        .find_map(|id| match id {
            "debian" | "ubuntu" => Some("sudo apt install postgresql"),
            "fedora" | "rhel" => Some("sudo dnf install postgresql-server"),
            "arch" => Some("sudo pacman -S postgresql"),
            "alpine" => Some("sudo apk add postgresql"),
            "suse" | "opensuse" => Some("sudo zypper install postgresql-server"),
            _ => None,
        });
    match (os, by_family) {
        ("macos", _) => "brew install postgresql@17",
        (_, Some(command)) => command,
        _ => "see https://www.postgresql.org/download/",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_install_command_follows_the_system_or_its_family() {
        assert!(install_command("linux", "NAME=x\nID=debian\n").contains("apt"));
        assert!(install_command("linux", "ID=\"rocky\"\nID_LIKE=\"rhel centos\"").contains("dnf"));
        assert!(install_command("macos", "").contains("brew"));
        assert!(install_command("linux", "ID=nixos").contains("postgresql.org"));
    }
}
