//! Refreshes the price catalogue, through a server's API or straight in its database.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use serde_json::{Map, Value, json};
use waypost_api::Catalogue;
use waypost_core::config::{self, Config};
use waypost_core::field;
use waypost_gateway::prices::{self, MAX_CATALOGUE_BYTES};
use waypost_store::db::{Actor, Database, Location};

use super::client::{KEY_VARIABLE, Server};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take prices from a catalogue in LiteLLM's format. Prices that someone typed stay
    ///
    /// With WAYPOST_API_KEY set, this goes through the server at WAYPOST_URL. Without, it needs the server's
    /// WAYPOST_DATA_DIR or DATABASE_URL.
    Import {
        #[arg(value_name = "FILE|URL")]
        source: String,
        #[command(flatten)]
        server: Server,
    },
    /// Print the part of a catalogue that the presets use, with today's date
    Extract {
        #[arg(value_name = "FILE|URL")]
        source: String,
    },
}

pub async fn run(config: &Config, command: Command) -> Result<()> {
    match command {
        Command::Import { source, server } => {
            let catalogue = load(&source).await?;
            let taken: Catalogue = match config::secret_variable(KEY_VARIABLE) {
                // Every failure of this command exits with 1.
                Some(_) => server
                    .connect()?
                    .post("prices", &catalogue)
                    .await
                    .map_err(|error| anyhow!("{error:#}"))?,
                None => {
                    let database = Database::open(Location::find_existing(config)?, config).await?;
                    let by = Actor::operator("the command line");
                    database
                        .closing_after(
                            async |pool| Ok(prices::import(pool, &by, &catalogue).await?),
                        )
                        .await?
                }
            };
            println!(
                "Imported the prices of {} model{}.",
                taken.models,
                if taken.models == 1 { "" } else { "s" }
            );
        }
        Command::Extract { source } => {
            let dated = [(
                "extract".to_owned(),
                json!({"date": Utc::now().date_naive()}),
            )];
            let entries = dated
                .into_iter()
                .chain(prices::extract(load(&source).await?));
            // A line for each model, so that a refresh reads well as a diff.
            let lines: Vec<_> = entries
                .map(|(key, entry)| format!("{}:{entry}", Value::from(key)))
                .collect();
            writeln!(io::stdout(), "{{\n{}\n}}", lines.join(",\n"))?;
        }
    }
    Ok(())
}

async fn load(source: &str) -> Result<Map<String, Value>> {
    if source.starts_with("http://") || source.starts_with("https://") {
        return Ok(prices::download(source).await?);
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(source).and_then(|file| {
        file.take(MAX_CATALOGUE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    });
    read.with_context(|| format!("{source} could not be read"))?;
    ensure!(
        bytes.len() <= MAX_CATALOGUE_BYTES,
        "{source} is larger than {} MiB.",
        MAX_CATALOGUE_BYTES >> 20
    );
    Ok(field::json_object(source, &bytes)?)
}
