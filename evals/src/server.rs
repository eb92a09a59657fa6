//! Runs the `waypost` binary with its private Postgres, as it is installed, and calls its API.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

use crate::process::Process;

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-benchmark-0123";

pub struct Server {
    pub process: Process,
    pub url: String,
    http: reqwest::Client,
}

/// Creates a temporary folder in `/var/tmp`, because `/tmp` may not be on a disk. Everyone can read
/// it, because nginx and Postgres switch to other users when root starts them.
pub fn scratch_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("waypost-eval-")
        .tempdir_in("/var/tmp")?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
    Ok(folder)
}

impl Server {
    pub async fn start(binary: &Path, folder: &Path) -> Result<Self> {
        let mut command = Command::new(binary);
        command
            .env_remove("DATABASE_URL")
            .env("WAYPOST_ADMIN_TOKEN", ADMIN_TOKEN);
        command
            .args(["--listen", "127.0.0.1:0", "--data-dir"])
            .arg(folder.join("waypost"));
        let mut process = Process::start(&mut command, &folder.join("waypost.log"))?;
        let url = process.wait_for(async |log| listening_url(log)).await?;
        Ok(Self {
            process,
            url,
            http: reqwest::Client::new(),
        })
    }

    pub async fn get(&self, endpoint: &str) -> Result<Value> {
        send(self.request(Method::GET, endpoint)).await
    }

    pub async fn post(&self, endpoint: &str, body: Value) -> Result<Value> {
        send(self.request(Method::POST, endpoint).json(&body)).await
    }

    fn request(&self, method: Method, endpoint: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/api/v1/{endpoint}", self.url))
            .bearer_auth(ADMIN_TOKEN)
    }
}

async fn send(request: RequestBuilder) -> Result<Value> {
    let response = request.send().await?.error_for_status()?;
    Ok(response.json().await?)
}

/// Finds the server's address in what it prints at its start.
fn listening_url(log: &str) -> Option<String> {
    let (_, rest) = log.split_once("(listening on ")?;
    let (address, _) = rest.split_once(')')?;
    Some(format!("http://{address}"))
}
