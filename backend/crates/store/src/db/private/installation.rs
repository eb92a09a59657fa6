//! Finds an installed Postgres. Where there is none, it downloads one, or says how to install one.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, anyhow, bail};
use waypost_core::config::PostgresPrograms;

use super::download;
use crate::db::schema::MIN_POSTGRES_MAJOR;

struct Installation {
    bin: PathBuf,
    major: u32,
}

/// Returns the folder of Postgres's programs. They are of the version that made the cluster, or of
/// the newest version if there is no cluster yet.
pub(super) async fn find(
    data_folder: &Path,
    cluster: &Path,
    settings: &PostgresPrograms,
) -> Result<PathBuf> {
    let downloads = data_folder.join("programs");
    let version_file = fs::read_to_string(cluster.join("PG_VERSION")).ok();
    let cluster_major = version_file.as_deref().map(str::trim);

    let mut installations = list_installations(settings, &downloads);
    let mut download_outcome = None;
    if installations.is_empty() && may_download(settings, cluster_major) {
        download_outcome = Some(download::fetch(settings, &downloads).await);
        installations = list_installations(settings, &downloads);
    }

    let Some(newest) = installations.first() else {
        return Err(not_installed(settings, download_outcome));
    };
    let Some(cluster_major) = cluster_major else {
        return Ok(newest.bin.clone());
    };
    for installation in &installations {
        if installation.major.to_string() == cluster_major {
            return Ok(installation.bin.clone());
        }
    }
    bail!(
        "The data in {} is from Postgres {cluster_major} but Postgres {} is installed, \
         so install Postgres {cluster_major} as well, \
         after which `waypost backup` and `restore` can move the data on.",
        cluster.display(),
        newest.major
    )
}

fn may_download(settings: &PostgresPrograms, cluster_major: Option<&str>) -> bool {
    // Whoever names a folder wants no download, unless they name an archive too.
    let is_wanted = settings.bin.is_none() || settings.archive.is_some();
    let would_fit = cluster_major.is_none_or(|major| major == download::MAJOR);
    is_wanted && would_fit
}

/// Builds the error for a machine without a usable Postgres. `download_outcome` is `None` if no
/// download was tried.
fn not_installed(
    settings: &PostgresPrograms,
    download_outcome: Option<Result<()>>,
) -> anyhow::Error {
    let place = match &settings.bin {
        Some(folder) => format!("in {}", folder.display()),
        None => "installed".to_owned(),
    };
    let download_problem = match download_outcome {
        None => String::new(),
        Some(Ok(())) => "The one that was downloaded does not run on this system. ".to_owned(),
        Some(Err(error)) => {
            let cause = error.root_cause().to_string();
            format!("The download failed: {}. ", cause.trim_end_matches('.'))
        }
    };
    let os_release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let command = install_command(env::consts::OS, &os_release);
    anyhow!(
        "Waypost needs Postgres {MIN_POSTGRES_MAJOR} or later, and none is {place}. \
         {download_problem}Install it, or set DATABASE_URL:\n\n    {command}"
    )
}

/// Lists the supported installations, newest first.
fn list_installations(settings: &PostgresPrograms, downloads: &Path) -> Vec<Installation> {
    let mut folders = match &settings.bin {
        Some(folder) => vec![folder.clone()],
        None => usual_folders(),
    };
    folders.extend(bin_folders_in(downloads, ""));

    let mut installations: Vec<_> = folders.iter().filter_map(|bin| inspect(bin)).collect();
    installations.sort_by_key(|installation| Reverse(installation.major));
    installations
}

fn usual_folders() -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<_> = env::split_paths(&search_path).collect();
    if let Some(folder) = stdout_of(Command::new("pg_config").arg("--bindir")) {
        folders.push(folder.into());
    }
    // Debian, Red Hat and Homebrew keep one folder for each version of Postgres.
    folders.extend(bin_folders_in(Path::new("/usr/lib/postgresql"), ""));
    folders.extend(bin_folders_in(Path::new("/usr"), "pgsql-"));
    folders.extend(bin_folders_in(Path::new("/opt/homebrew/opt"), "postgresql"));
    folders.extend(bin_folders_in(Path::new("/usr/local/opt"), "postgresql"));
    folders
}

/// Returns the `bin` folder of each entry of `parent` whose name begins with `prefix`.
fn bin_folders_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(parent) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect()
}

/// Returns the installation that a folder's `postgres` belongs to, if it runs and is new enough.
fn inspect(folder: &Path) -> Option<Installation> {
    // A link on PATH stands alone, but its target has `initdb` beside it.
    let postgres = folder.join("postgres").canonicalize().ok()?;
    let bin = postgres.parent()?.to_owned();
    if !bin.join("initdb").is_file() {
        return None;
    }

    let version = stdout_of(Command::new(&postgres).arg("--version"))?;
    let major = version
        .split(|c: char| !c.is_ascii_digit())
        .find_map(|digits| digits.parse::<u32>().ok())?;
    if major < MIN_POSTGRES_MAJOR {
        return None;
    }
    Some(Installation { bin, major })
}

/// Runs a command, and returns what it printed if it succeeded.
fn stdout_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Returns the command that installs Postgres. `os_release` is the text of `/etc/os-release`.
fn install_command(os: &str, os_release: &str) -> &'static str {
    if os == "macos" {
        return "brew install postgresql@17";
    }
    os_release
        .lines()
        .filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")))
        .flat_map(|ids| ids.trim_matches('"').split(' '))
        .find_map(install_command_for_distribution)
        .unwrap_or("see https://www.postgresql.org/download/")
}

fn install_command_for_distribution(id: &str) -> Option<&'static str> {
    match id {
        "debian" | "ubuntu" => Some("sudo apt install postgresql"),
        "fedora" | "rhel" => Some("sudo dnf install postgresql-server"),
        "arch" => Some("sudo pacman -S postgresql"),
        "alpine" => Some("sudo apk add postgresql"),
        "suse" | "opensuse" => Some("sudo zypper install postgresql-server"),
        _ => None,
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
