//! How well examples alone dispatch, and how well the reply language is chosen. Both go through the API of a Waypost
//! that has no chat model, so nothing else can settle a message.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::lines;
use crate::server::{Server, scratch_folder};

#[derive(clap::Args)]
pub struct Dispatch {
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// JSON Lines with `text` and `domain`. Each domain becomes an agent
    #[arg(long, value_name = "FILE")]
    examples: PathBuf,
    /// The same, where `domain` is null for a message that fits none
    #[arg(long, value_name = "FILE")]
    messages: PathBuf,
    /// The base URL of an OpenAI-compatible server of embeddings
    #[arg(long, value_name = "URL")]
    embedder: String,
    #[arg(long, default_value = "minilm")]
    model: String,
}

#[derive(clap::Args)]
pub struct Language {
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// JSON Lines with `text`, and `lang` as ISO 639-1
    #[arg(long, value_name = "FILE")]
    sentences: PathBuf,
}

#[derive(Deserialize)]
struct Labelled {
    text: String,
    #[serde(alias = "domain", alias = "lang")]
    label: Option<String>,
}

#[derive(Default)]
struct Tally {
    all: u32,
    right: u32,
    wrong: u32,
}

impl Tally {
    fn add(&mut self, label: Option<&str>, chosen: Option<&str>) {
        self.all += 1;
        self.right += u32::from(chosen.is_some() && chosen == label);
        self.wrong += u32::from(chosen.is_some() && chosen != label);
    }
}

fn percent(part: u32, whole: u32) -> String {
    format!("{:.1}%", 100.0 * f64::from(part) / f64::from(whole))
}

#[tokio::main(flavor = "current_thread")]
pub async fn dispatch(options: Dispatch) -> Result<()> {
    let folder = scratch_folder()?;
    let server = Server::start(&options.waypost, folder.path()).await?;
    let models = json!([{"id": options.model, "kind": "embedding"}]);
    let provider =
        json!({"name": "Embedder", "driver": "openaicompat", "base_url": options.embedder, "models": models});
    server.post("providers", provider).await?;
    let mut domains = BTreeMap::<_, Vec<_>>::new();
    for Labelled { text, label } in lines(File::open(&options.examples)?)? {
        domains.entry(label.context("An example has no domain.")?).or_default().push(text);
    }
    for (at, (name, examples)) in domains.iter().enumerate() {
        server
            .post("agents", json!({"name": name, "route": "default", "examples": examples, "is_default": at == 0}))
            .await?;
    }
    for starter in ["General", "Research"] {
        server.delete(&format!("agents/{starter}")).await?;
    }
    let (mut within, mut outside) = (Tally::default(), Tally::default());
    for Labelled { text, label } in lines(File::open(&options.messages)?)? {
        let chosen = server.post("dispatch", json!({"text": text})).await?;
        let tally = if label.is_some() { &mut within } else { &mut outside };
        tally.add(label.as_deref(), chosen["agent"].as_str().filter(|_| chosen["method"] == "examples"));
    }
    ensure!(within.right > 0, "No message was settled. Is the embedder answering?");
    let settled = within.right + within.wrong;
    println!("| Messages | n | Settled by examples | Of those, right |\n|---|--:|--:|--:|");
    println!("| In scope | {} | {} | {} |", within.all, percent(settled, within.all), percent(within.right, settled));
    println!("| That fit no agent | {} | {} | |", outside.all, percent(outside.wrong, outside.all));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
pub async fn language(options: Language) -> Result<()> {
    let folder = scratch_folder()?;
    let server = Server::start(&options.waypost, folder.path()).await?;
    let (mut each, mut all) = (BTreeMap::<_, Tally>::new(), Tally::default());
    for Labelled { text, label } in lines(File::open(&options.sentences)?)? {
        let label = label.context("A sentence has no language.")?;
        let chat = server.post("chats", json!({})).await?;
        let messages = format!("chats/{}/messages", chat["id"].as_str().context("no chat")?);
        let sent = server.post(&messages, json!({"text": text})).await?;
        let run = loop {
            match server.get(&format!("runs/{}", sent["run_id"].as_str().context("no run")?)).await? {
                run if run["status"] == "running" => tokio::time::sleep(Duration::from_millis(2)).await,
                run => break run,
            }
        };
        for tally in [each.entry(label.clone()).or_default(), &mut all] {
            tally.add(Some(&label), run["language"].as_str());
        }
    }
    println!("| Language | n | Right | Wrong | Not named |\n|---|--:|--:|--:|--:|");
    for (label, Tally { all, right, wrong }) in each.into_iter().chain([("All".to_owned(), all)]) {
        let [right, wrong, rest] = [right, wrong, all - right - wrong].map(|part| percent(part, all));
        println!("| {label} | {all} | {right} | {wrong} | {rest} |");
    }
    Ok(())
}
