//! Measurements that the docs quote. Each prints a Markdown table.

mod gateways;
mod language;
mod process;
mod routing;
mod search;
mod server;
mod spend;

use std::io::{BufReader, Read};

use clap::Parser;
use serde::de::DeserializeOwned;

#[derive(Parser)]
enum Eval {
    /// Put Waypost and other gateways under the same load. `scripts/benchmark` installs what this needs
    Gateways(gateways::Options),
    /// Measure how well the reply language is chosen
    Language(language::Options),
    /// Simulate scored routes against the written order and an oracle
    Routing {
        /// Requests a minute
        #[arg(long, default_value_t = routing::RATE)]
        rate: f64,
        /// The first of the seeds
        #[arg(long, default_value_t = routing::FIRST_SEED)]
        seed: u64,
    },
    /// Measure the speed and memory of search at 10,000 and 100,000 notes
    Search(search::Options),
    /// Time the Spend page's queries and the metrics on 100,000 steps and on 1,000,000
    Spend,
}

fn main() -> anyhow::Result<()> {
    match Eval::parse() {
        Eval::Language(options) => language::print(options)?,
        Eval::Gateways(options) => gateways::print(options)?,
        Eval::Routing { rate, seed } => routing::print(rate, seed),
        Eval::Search(options) => search::print(options)?,
        Eval::Spend => spend::print()?,
    }
    Ok(())
}

fn lines<T: DeserializeOwned>(file: impl Read) -> anyhow::Result<Vec<T>> {
    Ok(serde_json::Deserializer::from_reader(BufReader::new(file))
        .into_iter()
        .collect::<Result<_, _>>()?)
}
