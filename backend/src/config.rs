//! The server's settings, from flags and variables. Secret ones are variables only, since flags show in `ps`.

use std::env;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::SecretString;
use url::Url;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "For the server")]
pub struct Config {
    /// The address to listen on
    #[arg(long, global = true, env = "WAYPOST_LISTEN", default_value = "127.0.0.1:8700", value_name = "ADDRESS")]
    pub listen: String,

    /// The address that people use, if not that one; it may have a path prefix
    #[arg(long, global = true, env = "WAYPOST_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,

    /// Where the private Postgres and the secret key are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "WAYPOST_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,

    /// Where `file:` refs are read
    #[arg(long, global = true, env = "WAYPOST_SECRETS_DIR", default_value = "/run/secrets", value_name = "FOLDER")]
    pub secrets_dir: PathBuf,

    /// The one folder in which to look for Postgres's programs
    #[arg(long, global = true, env = "WAYPOST_POSTGRES_BIN", value_name = "FOLDER")]
    pub postgres_bin: Option<PathBuf>,

    #[command(flatten)]
    pub deadlines: Deadlines,
}

/// How long a provider may take.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Deadlines {
    /// How long a provider may take to accept a connection
    #[arg(long = "connect-timeout", global = true, env = "WAYPOST_CONNECT_TIMEOUT", default_value = "10")]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub connect: Duration,

    /// How long a provider may take to begin its answer
    #[arg(long = "first-content-timeout", global = true, env = "WAYPOST_FIRST_CONTENT_TIMEOUT", default_value = "180")]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub first_content: Duration,

    /// How long a provider may take over a reply that a program asked for whole
    #[arg(long = "whole-reply-timeout", global = true, env = "WAYPOST_WHOLE_REPLY_TIMEOUT", default_value = "600")]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub whole_reply: Duration,

    /// How long a provider may fall silent within an answer
    #[arg(long = "idle-timeout", global = true, env = "WAYPOST_IDLE_TIMEOUT", default_value = "60")]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub idle: Duration,

    /// How long the decision model may take over one request
    #[arg(long = "decision-timeout", global = true, env = "WAYPOST_DECISION_TIMEOUT", default_value = "10")]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub decision: Duration,
}

impl Config {
    pub fn data_dir(&self) -> Result<PathBuf> {
        let folder = match &self.data_dir {
            Some(folder) => folder.clone(),
            // Postgres refuses to run as root, and no other user can enter root's home.
            None if nix::unistd::geteuid().is_root() => PathBuf::from("/var/lib/waypost"),
            None => dirs::data_dir().context("This user has no home folder. Set WAYPOST_DATA_DIR.")?.join("waypost"),
        };
        Ok(std::path::absolute(folder)?)
    }

    /// Empty, or a path such as `/ai`.
    pub fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }

    /// The address to open in a browser, without a trailing slash.
    pub fn address(&self, bound: SocketAddr) -> String {
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if bound.ip().is_unspecified() => format!("http://localhost:{}", bound.port()),
            None => format!("http://{bound}"),
        }
    }
}

/// A secret setting. An empty variable counts as unset, as Compose files tend to leave them.
pub fn secret_variable(name: &str) -> Option<SecretString> {
    env::var(name).ok().filter(|value| !value.trim().is_empty()).map(|value| value.trim().into())
}

/// Whether a variable configures Waypost or its database connection.
pub fn is_own_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("WAYPOST_") || name == "DATABASE_URL" || (name.starts_with("PG") && !name.contains('_'))
}

fn public_url(typed: &str) -> Result<Url, &'static str> {
    let plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.query().or(url.fragment()).is_none()
            && url.path().chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c))
            && !url.path().contains("//")
    };
    Url::parse(typed.trim()).ok().filter(plain).ok_or("write it like https://example.com or https://example.com/ai")
}

fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let in_range = typed.trim().parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    in_range.map(Duration::from_secs_f64).ok_or("write a number of seconds, above 0 and up to 86400")
}

/// By its name on the server's `PATH`, or by its whole path.
pub fn find_program(program: &str) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).map(|folder| folder.join(program)).find(runs)
}
