//! Measures how often Waypost detects a message's language correctly. The server has no model,
//! because a run records the language before any model is asked.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::json_lines;
use crate::server::{Server, scratch_folder};

#[derive(clap::Args)]
pub struct Options {
    /// The `waypost` binary
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// A JSON Lines file with the fields `text` and `lang`, an ISO 639-1 code
    #[arg(long, value_name = "FILE")]
    sentences: PathBuf,
}

#[derive(Deserialize)]
struct Sentence {
    text: String,
    lang: String,
}

#[derive(Default)]
struct Tally {
    right: u32,
    wrong: u32,
    undetected: u32,
}

impl Tally {
    fn add(&mut self, expected: &str, detected: Option<&str>) {
        match detected {
            Some(detected) if detected == expected => self.right += 1,
            Some(_) => self.wrong += 1,
            None => self.undetected += 1,
        }
    }

    fn print_row(&self, label: &str) {
        let total = self.right + self.wrong + self.undetected;
        let percent = |count: u32| 100.0 * f64::from(count) / f64::from(total);
        println!(
            "| {label} | {total} | {:.1}% | {:.1}% | {:.1}% |",
            percent(self.right),
            percent(self.wrong),
            percent(self.undetected)
        );
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options) -> Result<()> {
    let folder = scratch_folder()?;
    let server = Server::start(&options.waypost, folder.path()).await?;
    let sentences: Vec<Sentence> = json_lines::read(File::open(&options.sentences)?)?;

    let mut by_language = BTreeMap::<&str, Tally>::new();
    let mut overall = Tally::default();
    for sentence in &sentences {
        let detected = detect_language(&server, &sentence.text).await?;
        let tally = by_language.entry(&sentence.lang).or_default();
        tally.add(&sentence.lang, detected.as_deref());
        overall.add(&sentence.lang, detected.as_deref());
    }

    println!("| Language | n | Right | Wrong | Not named |");
    println!("|---|--:|--:|--:|--:|");
    for (language, tally) in by_language {
        tally.print_row(language);
    }
    overall.print_row("All");
    Ok(())
}

/// Sends the text in a new chat, and returns the language that its run records.
async fn detect_language(server: &Server, text: &str) -> Result<Option<String>> {
    let chat = server.post("chats", json!({})).await?;
    let chat_id = chat["id"].as_str().context("no chat")?;
    let sent = server
        .post(&format!("chats/{chat_id}/messages"), json!({"text": text}))
        .await?;
    let run_id = sent["run_id"].as_str().context("no run")?;
    loop {
        let run = server.get(&format!("runs/{run_id}")).await?;
        if run["status"] != "running" {
            return Ok(run["language"].as_str().map(str::to_owned));
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
