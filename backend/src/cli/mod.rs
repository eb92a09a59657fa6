//! The command line.

mod ask;
mod backup;
mod client;
mod configuration;
mod confine;
mod decide;
mod doctor;
mod eval;
mod exit;
mod mcp;
mod prices;
mod reports;
mod reset_password;
mod serve;
mod terminal;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use tracing_subscriber::EnvFilter;
use waypost_core::config::{self, Config, LogFormat};
use waypost_text::extract;

const SECRET_VARIABLES: &str = "\
Secret settings are variables only. Each can also be in the file that NAME_FILE names:
  WAYPOST_API_KEY         The key that ask, status, cost, runs, decide, eval and mcp send to the server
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
    /// Ask a question. The answer streams to standard output, and its receipt goes to standard error
    #[command(after_help = exit::CODES)]
    Ask(ask::Ask),
    /// Show who can answer, and the spend so far
    #[command(after_help = exit::CODES)]
    Status(reports::Status),
    /// Show a month's spend
    #[command(after_help = exit::CODES)]
    Cost(reports::Cost),
    /// List your runs, or show one with its steps
    #[command(after_help = exit::CODES)]
    Runs(reports::Runs),
    /// Have the decision model make a small judgment
    #[command(subcommand, after_help = decide::CODES)]
    Decide(Box<decide::Decide>),
    /// Measure the classifier, the search or an agent on a suite of cases
    #[command(after_help = eval::CODES)]
    Eval(Box<eval::Options>),
    /// Serve decisions and sources to an MCP client, over standard input and output
    Mcp(client::Server),
    /// Print the providers, routes, agents, skills and budgets as TOML, without secret values
    #[command(after_help = configuration::HELP)]
    Export(client::Server),
    /// Take such a file, whole or not at all
    #[command(after_help = configuration::HELP)]
    Apply(configuration::Apply),
    /// Write all data to one file. The server may be running
    Backup(backup::Options),
    /// Fill a new data folder, or an empty outside database, from such a file
    Restore { file: PathBuf },
    /// Check the database, secrets, providers, sources and sandbox. Run it with the server's user and settings
    Doctor,
    /// Set a password, asked for on the terminal or read from standard input
    ResetPassword {
        /// Whose password [default: the first admin's]
        user: Option<String>,
    },
    /// Work with the price catalogue
    #[command(subcommand)]
    Prices(prices::Command),
    /// Print the completions for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// The server runs this around each worker
    #[command(hide = true)]
    Confine(confine::Confine),
    /// The server runs this on each file whose text has to be dug out
    #[command(hide = true)]
    Convert { format: extract::Format },
}

pub async fn run() -> ExitCode {
    let Cli { command, config } = Cli::parse();
    let command = command.unwrap_or(Command::Serve);
    // A command reports on its own runs.
    let levels = if matches!(command, Command::Serve) {
        "warn,waypost=info,rmcp=off,sqlx_core::pool=error"
    } else {
        "warn,waypost_runs=error,rmcp=off,sqlx_core::pool=error"
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(levels));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    match config.log_format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    let is_logged = matches!(
        (&command, config.log_format),
        (Command::Serve, LogFormat::Json)
    );
    let report = |outcome: anyhow::Result<()>| match outcome {
        Err(error) if is_logged => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
        outcome => exit::report(outcome),
    };
    if let Err(error) = config::require_secret_files() {
        return report(Err(error));
    }
    report(match command {
        Command::Serve => serve::run(config).await,
        Command::Ask(ask) => ask.run().await,
        Command::Status(status) => status.run().await,
        Command::Cost(cost) => cost.run().await,
        Command::Runs(runs) => runs.run().await,
        Command::Decide(decide) => decide.run().await,
        Command::Eval(eval) => eval.run().await,
        Command::Mcp(server) => mcp::run(server).await,
        Command::Export(server) => configuration::export(&config, server).await,
        Command::Apply(apply) => apply.run(&config).await,
        Command::Backup(options) => backup::write(&config, options).await,
        Command::Restore { file } => backup::restore(&config, &file).await,
        Command::Doctor => doctor::run(&config).await,
        Command::ResetPassword { user } => reset_password::run(&config, user.as_deref()).await,
        Command::Prices(command) => prices::run(&config, command).await,
        Command::Confine(confine) => confine.run().await,
        Command::Convert { format } => return extract::serve(format),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "waypost", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))
        }
    })
}
