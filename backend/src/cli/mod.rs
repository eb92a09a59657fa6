//! The command line.

mod prices;
mod reset_password;
mod serve;

use std::io::IsTerminal;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::Config;

const SECRET_VARIABLES: &str = "\
Secret settings are variables only:
  DATABASE_URL            An outside Postgres. Unset: a private one in the data folder
  WAYPOST_ADMIN_PASSWORD  Gives the user `admin` a password on first start, in place of the set-up link
  WAYPOST_ADMIN_TOKEN     A bearer token, 32 characters or more, that acts as the admin
  WAYPOST_SECRET_KEY      32 bytes in base64 that encrypt stored secrets. Unset: generated into the data folder";

/// A self-hosted control plane for AI agents
#[derive(Parser)]
#[command(version, after_help = SECRET_VARIABLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    config: Config,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server (the default)
    Serve,
    /// Set a password, asked for on the terminal or read from standard input
    ResetPassword {
        /// Whose password [default: the first admin's]
        user: Option<String>,
    },
    /// Work with the price catalogue
    #[command(subcommand)]
    Prices(prices::Command),
}

pub async fn run() -> anyhow::Result<()> {
    let Cli { command, config } = Cli::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,waypost=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();
    match command.unwrap_or(Command::Serve) {
        Command::Serve => serve::run(config).await,
        Command::ResetPassword { user } => reset_password::run(&config, user.as_deref()).await,
        Command::Prices(command) => prices::run(&config, command).await,
    }
}
