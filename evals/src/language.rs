//! How well the reply language is chosen, through the API of a Waypost that has no model.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::lines;
use crate::server::{Server, scratch_folder};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// JSON Lines with `text`, and `lang` as ISO 639-1
    #[arg(long, value_name = "FILE")]
    sentences: PathBuf,
}

#[derive(Deserialize)]
struct Labelled {
    text: String,
    lang: String,
}

#[derive(Default)]
struct Tally {
    all: u32,
    right: u32,
    wrong: u32,
}

impl Tally {
    fn add(&mut self, label: &str, chosen: Option<&str>) {
        self.all += 1;
        self.right += u32::from(chosen == Some(label));
        self.wrong += u32::from(chosen.is_some_and(|chosen| chosen != label));
    }
}

fn percent(part: u32, whole: u32) -> String {
    format!("{:.1}%", 100.0 * f64::from(part) / f64::from(whole))
}

#[tokio::main(flavor = "current_thread")]
pub async fn print(options: Options) -> Result<()> {
    let folder = scratch_folder()?;
    let server = Server::start(&options.waypost, folder.path()).await?;
    let (mut each, mut all) = (BTreeMap::<_, Tally>::new(), Tally::default());
    for Labelled { text, lang: label } in lines(File::open(&options.sentences)?)? {
        let chat = server.post("chats", json!({})).await?;
        let messages = format!("chats/{}/messages", chat["id"].as_str().context("no chat")?);
        let sent = server.post(&messages, json!({"text": text})).await?;
        let run = loop {
            match server
                .get(&format!(
                    "runs/{}",
                    sent["run_id"].as_str().context("no run")?
                ))
                .await?
            {
                run if run["status"] == "running" => {
                    tokio::time::sleep(Duration::from_millis(2)).await
                }
                run => break run,
            }
        };
        for tally in [each.entry(label.clone()).or_default(), &mut all] {
            tally.add(&label, run["language"].as_str());
        }
    }
    println!("| Language | n | Right | Wrong | Not named |\n|---|--:|--:|--:|--:|");
    for (label, Tally { all, right, wrong }) in each.into_iter().chain([("All".to_owned(), all)]) {
        let [right, wrong, rest] =
            [right, wrong, all - right - wrong].map(|part| percent(part, all));
        println!("| {label} | {all} | {right} | {wrong} | {rest} |");
    }
    Ok(())
}
