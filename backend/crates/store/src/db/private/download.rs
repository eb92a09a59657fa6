//! Downloads Postgres for a machine that has none. Nothing of an archive is unpacked before its
//! SHA-256 has been checked.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use waypost_core::config::PostgresPrograms;

/// The major version of Postgres that is downloaded.
pub(super) const MAJOR: &str = "18";
const VERSION: &str = "18.7.0";
const RELEASES_URL: &str = "https://github.com/theseus-rs/postgresql-binaries/releases/download";
const MAX_ARCHIVE_BYTES: u64 = 512 << 20;
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

/// Downloads and unpacks Postgres. `folder` appears whole or not at all, and then holds the
/// archive's one folder.
pub(super) async fn fetch(settings: &PostgresPrograms, folder: &Path) -> Result<()> {
    let target = current_target();
    let expected_sha256 = settings
        .sha256
        .as_deref()
        .or(pinned_sha256(&target))
        .with_context(|| format!("there is no build for {target}"))?;
    let url = match &settings.archive {
        Some(url) => url.clone(),
        None => format!("{RELEASES_URL}/{VERSION}/postgresql-{VERSION}-{target}.tar.gz"),
    };
    eprintln!("No Postgres is installed, so Waypost downloads one, once, from {url}");

    let draft = folder.with_extension("new");
    let _ = fs::remove_dir_all(&draft);
    fs::create_dir(&draft)?;
    let mut archive = tempfile::tempfile_in(&draft)?;
    let sha256 = download_to(&mut archive, &url).await?;
    ensure!(
        sha256.eq_ignore_ascii_case(expected_sha256.trim()),
        "its SHA-256 is {sha256}, and should be {expected_sha256}"
    );

    archive.rewind()?;
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(&draft)?;
    // Under root, Postgres runs as another user, who must be able to read its programs.
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;

    let _ = fs::remove_dir_all(folder);
    fs::rename(draft, folder)?;
    Ok(())
}

fn current_target() -> String {
    match OS {
        "macos" => format!("{ARCH}-apple-darwin"),
        _ => format!("{ARCH}-unknown-linux-gnu"),
    }
}

/// Returns the SHA-256 of the archive of [`VERSION`] for a target.
fn pinned_sha256(target: &str) -> Option<&'static str> {
    let sha256 = match target {
        "x86_64-unknown-linux-gnu" => {
            "53ca01952cb581145e4fb16b6b3b675da345a82879f350707b9f65863a0642f4"
        }
        "aarch64-unknown-linux-gnu" => {
            "6fcf45163aa044fe58597885b0e27c4b1614c53ad088d4d0ebbbfdf5df510eaf"
        }
        "x86_64-apple-darwin" => "9cd649259d6bf4af60a235e772c83853df215b63f4c1967c2eed7f9376aefb89",
        "aarch64-apple-darwin" => {
            "86456c0ed99d2466524eaa074db6580cf7d748b91042e252c83eaca9a9d216e7"
        }
        _ => return None,
    };
    Some(sha256)
}

/// Downloads a URL into a file, and prints the progress in tenths. Returns the SHA-256 in hex.
async fn download_to(file: &mut File, url: &str) -> Result<String> {
    let client = reqwest::Client::builder()
        .connect_timeout(NETWORK_TIMEOUT)
        .read_timeout(NETWORK_TIMEOUT)
        .build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let total_bytes = response
        .content_length()
        .unwrap_or(MAX_ARCHIVE_BYTES)
        .max(1);

    let mut received_bytes = 0;
    let mut printed_tenths = 0;
    let mut hasher = Sha256::new();
    while let Some(chunk) = response.chunk().await? {
        received_bytes += chunk.len() as u64;
        ensure!(
            received_bytes <= MAX_ARCHIVE_BYTES,
            "it is larger than {} MiB",
            MAX_ARCHIVE_BYTES >> 20
        );
        hasher.update(&chunk);
        file.write_all(&chunk)?;

        let percent = received_bytes * 100 / total_bytes;
        if percent / 10 > printed_tenths {
            printed_tenths = percent / 10;
            let megabytes = received_bytes as f64 / 1e6;
            eprintln!("  {percent:3}%, {megabytes:.1} MB");
        }
    }

    let digest = hasher.finalize();
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}
