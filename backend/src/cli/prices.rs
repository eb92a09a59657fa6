//! `waypost prices` imports a price catalogue, or extracts the part that is built into the binary.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use serde_json::{Map, Value, json};
use waypost_api::Catalogue;
use waypost_core::config::Config;
use waypost_core::field;
use waypost_gateway::prices::{self, MAX_CATALOGUE_BYTES};
use waypost_store::db::{Actor, Database, Location};

use super::client::{ServerArgs, has_api_key};
use super::input;

#[derive(clap::Subcommand)]
pub enum PricesCommand {
    /// Import prices from a catalogue in LiteLLM's format. Prices that someone typed in are kept
    ///
    /// If WAYPOST_API_KEY is set, this command goes through the server at WAYPOST_URL. Otherwise it
    /// works directly on the database, and needs the server's WAYPOST_DATA_DIR or DATABASE_URL.
    Import {
        #[arg(value_name = "FILE|URL")]
        source: String,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Print the part of a catalogue that the provider presets use, with today's date
    Extract {
        #[arg(value_name = "FILE|URL")]
        source: String,
    },
}

pub async fn run(config: &Config, command: PricesCommand) -> Result<()> {
    match command {
        PricesCommand::Import { source, server } => import(config, &source, server).await,
        PricesCommand::Extract { source } => extract(&source).await,
    }
}

async fn import(config: &Config, source: &str, server: ServerArgs) -> Result<()> {
    let catalogue = load(source).await?;
    let imported: Catalogue = if has_api_key() {
        let reply = server.client()?.post("prices", &catalogue).await;
        // Rewrapping the error drops its exit code, so that any refusal exits with 1.
        reply.map_err(|error| anyhow!("{error:#}"))?
    } else {
        let database = Database::open(Location::find_existing(config)?, config).await?;
        let actor = Actor::operator("the command line");
        database
            .closing_after(async |pool| Ok(prices::import(pool, &actor, &catalogue).await?))
            .await?
    };
    let noun = if imported.models == 1 {
        "model"
    } else {
        "models"
    };
    println!("Imported the prices of {} {noun}.", imported.models);
    Ok(())
}

/// Prints a JSON object with one line for each model, so that a refresh reads well as a diff.
async fn extract(source: &str) -> Result<()> {
    let stamp = json!({"date": Utc::now().date_naive()});
    let catalogue = load(source).await?;
    let mut lines = vec![format!("\"extract\":{stamp}")];
    for (model, entry) in prices::extract(catalogue) {
        lines.push(format!("{}:{entry}", Value::from(model)));
    }
    writeln!(io::stdout(), "{{\n{}\n}}", lines.join(",\n"))?;
    Ok(())
}

async fn load(source: &str) -> Result<Map<String, Value>> {
    if source.starts_with("http://") || source.starts_with("https://") {
        return Ok(prices::download(source).await?);
    }
    let bytes = input::read_file(Path::new(source), MAX_CATALOGUE_BYTES)
        .with_context(|| format!("{source} could not be read"))?;
    ensure!(
        bytes.len() <= MAX_CATALOGUE_BYTES,
        "{source} is larger than {} MiB.",
        MAX_CATALOGUE_BYTES >> 20
    );
    Ok(field::json_object(source, &bytes)?)
}
