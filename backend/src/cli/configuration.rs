//! `export` and `apply`, through a server's API or straight in its database.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use waypost_api::{AuditAction, ConfigurationPlan, Difference, FieldChange};
use waypost_core::config::{self, Config};
use waypost_core::error::Kind;
use waypost_core::field;
use waypost_maintenance::configuration::{self, MAX_BYTES};
use waypost_store::auth::Caller;
use waypost_store::db::{Actor, Database, Location};

use super::client::{KEY_VARIABLE, Server};
use super::exit::Exit;
use super::terminal;

pub const HELP: &str = "With WAYPOST_API_KEY set, this goes through the server at WAYPOST_URL. Without, it needs the server's \
    WAYPOST_DATA_DIR or DATABASE_URL, and the server may be running or not.";
const SHOWN_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Apply {
    /// As `export` writes it, or a part of that. `-` is standard input
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: Server,
}

pub async fn export(config: &Config, server: Server) -> Result<()> {
    terminal::print(&match config::secret_variable(KEY_VARIABLE) {
        Some(_) => {
            server
                .connect()?
                .open(Method::GET, "configuration")
                .await?
                .text()
                .await?
        }
        None => {
            let database = Database::open(Location::find_existing(config)?, config).await?;
            database
                .closing_after(async |pool| Ok(configuration::export(pool).await?))
                .await?
        }
    })
}

impl Apply {
    pub async fn run(self, config: &Config) -> Result<()> {
        let bytes = self
            .read()
            .map_err(|error| Exit::Usage.because(format!("{error:#}")))?;
        let plan = match config::secret_variable(KEY_VARIABLE) {
            Some(_) => {
                let endpoint = format!("configuration?dry_run={}", self.dry_run);
                self.server
                    .connect()?
                    .put_file::<ConfigurationPlan>(&endpoint, bytes)
                    .await?
            }
            None => self.in_database(config, &bytes).await?,
        };
        let differences = plan.items;
        terminal::print(&differences.iter().map(describe).collect::<String>())?;
        terminal::print(
            &plan
                .warnings
                .iter()
                .map(|warning| format!("! {warning}\n"))
                .collect::<String>(),
        )?;
        terminal::print(match (differences.is_empty(), self.dry_run) {
            (true, _) => "Nothing differs.\n",
            (false, true) => "This was a dry run, so nothing was changed.\n",
            (false, false) => "Applied.\n",
        })
    }

    fn read(&self) -> Result<Vec<u8>> {
        let (path, mut bytes) = (
            if self.file.as_os_str() == "-" {
                "/dev/stdin".as_ref()
            } else {
                self.file.as_path()
            },
            Vec::new(),
        );
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("{} cannot be read", self.file.display()))?;
        ensure!(
            bytes.len() <= MAX_BYTES,
            "{} is larger than {} MiB.",
            self.file.display(),
            MAX_BYTES >> 20
        );
        Ok(bytes)
    }

    async fn in_database(&self, config: &Config, bytes: &[u8]) -> Result<ConfigurationPlan> {
        let database = Database::open(Location::find_existing(config)?, config).await?;
        let apply = async |pool: &_| {
            // Or else the first start would add them to what the file says.
            waypost_agents::install_starters(pool).await?;
            let (by, owner) = (
                Actor::operator("the command line"),
                Caller::for_upkeep(pool).await?,
            );
            let (change, plan) = configuration::stage(pool, &by, &owner, bytes)
                .await
                .map_err(|error| match error.kind {
                    Kind::Invalid | Kind::Malformed => Exit::Usage.because(error.message),
                    _ => error.into(),
                })?;
            if !self.dry_run {
                change.commit().await?;
            }
            Ok(plan)
        };
        database.closing_after(apply).await
    }
}

fn describe(
    Difference {
        action,
        kind,
        name,
        changes,
    }: &Difference,
) -> String {
    let sign = match action {
        AuditAction::Added => '+',
        AuditAction::Changed => '~',
        AuditAction::Removed => '-',
    };
    let mut text = format!("{sign} {kind} {name}").trim_end().to_owned() + "\n";
    for change in changes
        .iter()
        .filter(|_| *action == AuditAction::Changed)
        .cloned()
        .flat_map(FieldChange::narrowed)
    {
        let [before, after] = change
            .texts()
            .map(|text| field::excerpt(&text, SHOWN_CHARS));
        text += &format!("    {}: {before} → {after}\n", change.field);
    }
    text
}
