//! `waypost export` and `waypost apply` read and write the configuration as TOML. With an API key
//! they go through the server, and without one they work directly on its database.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use waypost_api::{AuditAction, ConfigurationPlan, Difference, FieldChange};
use waypost_core::config::Config;
use waypost_core::error::Kind;
use waypost_core::field;
use waypost_maintenance::configuration::{self, MAX_BYTES};
use waypost_store::auth::Caller;
use waypost_store::db::{Actor, Database, Location};

use super::client::{ServerArgs, has_api_key};
use super::exit::Exit;
use super::input;
use super::terminal::{print, print_line};

pub const HELP: &str = "If WAYPOST_API_KEY is set, this command goes through the server at \
    WAYPOST_URL. Otherwise it works directly on the database, whether or not the server is \
    running, and needs the server's WAYPOST_DATA_DIR or DATABASE_URL.";
/// How much of a changed value is printed.
const SHOWN_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// All or part of a file that `export` printed, or `-` for standard input
    file: PathBuf,
    /// Show what would change, without changing it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn export(config: &Config, server: ServerArgs) -> Result<()> {
    let toml = if has_api_key() {
        let response = server.client()?.open(Method::GET, "configuration").await?;
        response.text().await?
    } else {
        let database = Database::open(Location::find_existing(config)?, config).await?;
        database
            .closing_after(async |pool| Ok(configuration::export(pool).await?))
            .await?
    };
    print(&toml)
}

pub async fn apply(config: &Config, args: ApplyArgs) -> Result<()> {
    let toml = read_toml(&args.file).map_err(|error| Exit::Usage.error(format!("{error:#}")))?;
    let plan: ConfigurationPlan = if has_api_key() {
        let endpoint = format!("configuration?dry_run={}", args.dry_run);
        args.server.client()?.put_file(&endpoint, toml).await?
    } else {
        apply_to_database(config, &toml, args.dry_run).await?
    };

    for difference in &plan.items {
        print_difference(difference)?;
    }
    for warning in &plan.warnings {
        print_line(&format!("! {warning}"))?;
    }
    if plan.items.is_empty() {
        print_line("Nothing differs.")
    } else if args.dry_run {
        print_line("This was a dry run, so nothing was changed.")
    } else {
        print_line("Applied.")
    }
}

fn read_toml(file: &Path) -> Result<Vec<u8>> {
    let path = if file.as_os_str() == "-" {
        Path::new("/dev/stdin")
    } else {
        file
    };
    let bytes = input::read_file(path, MAX_BYTES)
        .with_context(|| format!("{} cannot be read", file.display()))?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "{} is larger than {} MiB.",
        file.display(),
        MAX_BYTES >> 20
    );
    Ok(bytes)
}

async fn apply_to_database(
    config: &Config,
    toml: &[u8],
    dry_run: bool,
) -> Result<ConfigurationPlan> {
    let database = Database::open(Location::find_existing(config)?, config).await?;
    let apply = async |pool: &_| {
        // Otherwise the server's first start would add the starters on top of the file.
        waypost_agents::install_starters(pool).await?;
        let actor = Actor::operator("the command line");
        let owner = Caller::for_upkeep(pool).await?;
        let (change, plan) = configuration::stage(pool, &actor, &owner, toml)
            .await
            .map_err(|error| match error.kind {
                Kind::Invalid | Kind::Malformed => Exit::Usage.error(error.message),
                _ => error.into(),
            })?;
        if !dry_run {
            change.commit().await?;
        }
        Ok(plan)
    };
    database.closing_after(apply).await
}

fn print_difference(difference: &Difference) -> Result<()> {
    let sign = match difference.action {
        AuditAction::Added => '+',
        AuditAction::Changed => '~',
        AuditAction::Removed => '-',
    };
    let heading = format!("{sign} {} {}", difference.kind, difference.name);
    print_line(heading.trim_end())?;
    if difference.action != AuditAction::Changed {
        return Ok(());
    }
    let changes = difference.changes.iter().cloned();
    for change in changes.flat_map(FieldChange::narrowed) {
        let [before, after] = change.before_and_after();
        let before = field::excerpt(&before, SHOWN_CHARS);
        let after = field::excerpt(&after, SHOWN_CHARS);
        print_line(&format!("    {}: {before} → {after}", change.field))?;
    }
    Ok(())
}
