//! A Waypost as it is installed, on its private Postgres.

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

/// On a disk, as /tmp may not be, and open to the users that nginx and Postgres run as under root.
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
        let url = async |log: &str| {
            Some(format!(
                "http://{}",
                log.split_once("(listening on ")?.1.split_once(')')?.0
            ))
        };
        Ok(Self {
            url: process.until(url).await?,
            process,
            http: reqwest::Client::new(),
        })
    }

    pub async fn get(&self, endpoint: &str) -> Result<Value> {
        Ok(self
            .request(Method::GET, endpoint)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    pub async fn post(&self, endpoint: &str, body: Value) -> Result<Value> {
        Ok(self
            .request(Method::POST, endpoint)
            .json(&body)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    fn request(&self, method: Method, endpoint: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/api/v1/{endpoint}", self.url))
            .bearer_auth(ADMIN_TOKEN)
    }
}
