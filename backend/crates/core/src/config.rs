//! The server's settings, from flags and variables. Secret ones are variables only, since flags show in `ps`.

use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use secrecy::SecretString;
use url::Url;

const SECRET_VARIABLES: [&str; 5] = [
    "DATABASE_URL",
    "WAYPOST_ADMIN_PASSWORD",
    "WAYPOST_ADMIN_TOKEN",
    "WAYPOST_API_KEY",
    "WAYPOST_SECRET_KEY",
];

const LITELLM_PRICES: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "For the server")]
pub struct Config {
    /// The address to listen on
    #[arg(
        long,
        global = true,
        env = "WAYPOST_LISTEN",
        default_value = "127.0.0.1:8700",
        value_name = "ADDRESS"
    )]
    pub listen: String,

    /// The address that people use, if not that one; it may have a path prefix
    #[arg(long, global = true, env = "WAYPOST_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,

    /// The proxies whose X-Forwarded-For is believed: addresses or networks, separated by commas
    #[arg(
        long,
        global = true,
        env = "WAYPOST_TRUSTED_PROXIES",
        default_value = "",
        hide_default_value = true
    )]
    #[arg(value_name = "NETWORKS", value_parser = networks)]
    pub trusted_proxies: Networks,

    /// How long a client may take over a request's headers, or pause within its body
    #[arg(
        long,
        global = true,
        env = "WAYPOST_CLIENT_TIMEOUT",
        default_value = "30"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub client_timeout: Duration,

    /// How long one statement may run in Postgres
    #[arg(
        long,
        global = true,
        env = "WAYPOST_STATEMENT_TIMEOUT",
        default_value = "30"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub statement_timeout: Duration,

    /// How many MiB of large request bodies may be in memory at once
    #[arg(
        long,
        global = true,
        env = "WAYPOST_BODY_BUDGET",
        default_value = "128"
    )]
    #[arg(value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..=65_536))]
    pub body_budget: u32,

    /// The catalogue that “Update prices” downloads, in LiteLLM's format
    #[arg(long, global = true, env = "WAYPOST_PRICES_URL", default_value = LITELLM_PRICES, value_name = "URL")]
    pub prices_url: Url,

    /// Where the private Postgres and the secret key are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "WAYPOST_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,

    /// Where `file:` refs are read
    #[arg(
        long,
        global = true,
        env = "WAYPOST_SECRETS_DIR",
        default_value = "/run/secrets",
        value_name = "FOLDER"
    )]
    pub secrets_dir: PathBuf,

    /// Go on although the secret key opens no stored secret, because the old one is lost
    #[arg(long, global = true, env = "WAYPOST_NEW_SECRET_KEY", value_parser = clap::builder::FalseyValueParser::new())]
    pub new_secret_key: bool,

    /// How long answers that are under way may go on after SIGTERM
    #[arg(
        long,
        global = true,
        env = "WAYPOST_DRAIN_TIMEOUT",
        default_value = "25"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds_or_none)]
    pub drain_timeout: Duration,

    /// The form of the log's lines
    #[arg(
        long,
        global = true,
        env = "WAYPOST_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        ignore_case = true
    )]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub postgres: PostgresPrograms,

    #[command(flatten)]
    pub deadlines: Deadlines,
}

#[derive(Debug, Clone)]
pub struct Networks(pub Vec<IpNet>);

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Where the private Postgres comes from.
#[derive(Debug, Clone, clap::Args)]
pub struct PostgresPrograms {
    /// The one folder in which to look for Postgres's programs
    #[arg(
        long = "postgres-bin",
        global = true,
        env = "WAYPOST_POSTGRES_BIN",
        value_name = "FOLDER"
    )]
    pub bin: Option<PathBuf>,

    /// A mirror of the .tar.gz that is downloaded if no Postgres is found
    #[arg(
        long = "postgres-archive",
        global = true,
        env = "WAYPOST_POSTGRES_ARCHIVE",
        value_name = "URL"
    )]
    pub archive: Option<String>,

    /// The SHA-256 of that archive, if it is not the one that Waypost pins
    #[arg(
        long = "postgres-sha256",
        global = true,
        env = "WAYPOST_POSTGRES_SHA256",
        value_name = "HEX"
    )]
    pub sha256: Option<String>,
}

/// How long a provider may take.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Deadlines {
    /// How long a provider may take to accept a connection
    #[arg(
        long = "connect-timeout",
        global = true,
        env = "WAYPOST_CONNECT_TIMEOUT",
        default_value = "10"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub connect: Duration,

    /// How long a provider may take to begin its answer
    #[arg(
        long = "first-content-timeout",
        global = true,
        env = "WAYPOST_FIRST_CONTENT_TIMEOUT",
        default_value = "180"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub first_content: Duration,

    /// How long a provider may take over a reply that a program asked for whole
    #[arg(
        long = "whole-reply-timeout",
        global = true,
        env = "WAYPOST_WHOLE_REPLY_TIMEOUT",
        default_value = "600"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub whole_reply: Duration,

    /// How long a provider may fall silent within an answer
    #[arg(
        long = "idle-timeout",
        global = true,
        env = "WAYPOST_IDLE_TIMEOUT",
        default_value = "60"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub idle: Duration,

    /// How long the decision model may take over one request
    #[arg(
        long = "decision-timeout",
        global = true,
        env = "WAYPOST_DECISION_TIMEOUT",
        default_value = "10"
    )]
    #[arg(value_name = "SECONDS", value_parser = seconds)]
    pub decision: Duration,
}

impl Config {
    pub fn data_dir(&self) -> Result<PathBuf> {
        let folder = match &self.data_dir {
            Some(folder) => folder.clone(),
            // Postgres refuses to run as root, and no other user can enter root's home.
            None if nix::unistd::geteuid().is_root() => PathBuf::from("/var/lib/waypost"),
            None => dirs::data_dir()
                .context("This user has no home folder. Set WAYPOST_DATA_DIR.")?
                .join("waypost"),
        };
        Ok(std::path::absolute(folder)?)
    }

    /// Empty, or a path such as `/ai`.
    pub fn prefix(&self) -> &str {
        self.public_url
            .as_ref()
            .map_or("", |url| url.path().trim_end_matches('/'))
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

/// A secret setting, or else the file that `NAME_FILE` names. An empty one counts as unset, as Compose files tend to leave them.
pub fn secret_variable(name: &str) -> Option<SecretString> {
    let filled = |value: String| {
        Some(value.trim_start_matches('\u{feff}').trim().to_owned())
            .filter(|value| !value.is_empty())
    };
    let in_file = || filled(fs::read_to_string(secret_file(name)?).ok()?);
    env::var(name)
        .ok()
        .and_then(filled)
        .or_else(in_file)
        .map(SecretString::from)
}

/// So that a file that is missing or empty does not pass for a setting that is unset.
pub fn require_secret_files() -> Result<()> {
    for (name, file) in SECRET_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, secret_file(name)?)))
    {
        let text = fs::read_to_string(&file).with_context(|| {
            format!("{name}_FILE names {}, which cannot be read", file.display())
        })?;
        ensure!(
            !text.trim().is_empty(),
            "{name}_FILE names {}, which is empty.",
            file.display()
        );
    }
    Ok(())
}

/// Whether a file, by its canonical path, holds one of Waypost's secret settings.
pub fn is_own_file(path: &Path) -> bool {
    own_files().any(|own| own == path)
}

/// The canonical paths of the files that hold Waypost's secret settings.
pub fn own_files() -> impl Iterator<Item = PathBuf> {
    SECRET_VARIABLES
        .into_iter()
        .filter_map(|name| secret_file(name)?.canonicalize().ok())
}

fn secret_file(name: &str) -> Option<PathBuf> {
    env::var_os(format!("{name}_FILE"))
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

/// Whether a variable configures Waypost or its database connection.
pub fn is_own_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("WAYPOST_")
        || name == "DATABASE_URL"
        || (name.starts_with("PG") && !name.contains('_'))
}

fn public_url(typed: &str) -> Result<Url, &'static str> {
    let plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.query().or(url.fragment()).is_none()
            && url
                .path()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c))
            && !url.path().contains("//")
    };
    Url::parse(typed.trim())
        .ok()
        .filter(plain)
        .ok_or("write it like https://example.com or https://example.com/ai")
}

fn networks(typed: &str) -> Result<Networks, String> {
    let network = |entry: &str| {
        let network = entry
            .parse()
            .or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| {
            format!("“{entry}” is no address or network. Write a list like 127.0.0.1, 10.0.0.0/8")
        })
    };
    let entries = typed
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|entry| !entry.is_empty());
    entries.map(network).collect::<Result<_, _>>().map(Networks)
}

fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let in_range = typed
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    in_range
        .map(Duration::from_secs_f64)
        .ok_or("write a number of seconds, above 0 and up to 86400")
}

fn seconds_or_none(typed: &str) -> Result<Duration, &'static str> {
    if typed.trim().parse() == Ok(0.0) {
        Ok(Duration::ZERO)
    } else {
        seconds(typed)
    }
}

/// By its name on the server's `PATH`, or by its whole path.
pub fn find_program(program: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(program))
        .find(runs)
}
