//! How fast a folder is indexed and searched as it grows, through the API. `waypost eval retrieval` measures how well.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::lines;
use crate::server::{Server, scratch_folder};

const SIZES: [usize; 2] = [10_000, 100_000];
const ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// A release build
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// Gzipped JSON Lines with `title` and `text`
    #[arg(long, value_name = "FILE")]
    corpus: PathBuf,
    /// JSON Lines with `text`
    #[arg(long, value_name = "FILE")]
    queries: PathBuf,
}

#[derive(Deserialize)]
struct Paper {
    title: String,
    text: String,
}

#[derive(Deserialize)]
struct Query {
    text: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn print(options: Options) -> Result<()> {
    let papers: Vec<Paper> = lines(flate2::read::GzDecoder::new(File::open(&options.corpus)?))?;
    let queries: Vec<Query> = lines(File::open(&options.queries)?)?;
    ensure!(
        !papers.is_empty() && !queries.is_empty(),
        "The corpus or the queries are empty."
    );
    scale(&options, &papers, &queries).await
}

/// The sizes take turns, so that a machine whose speed drifts favours neither.
async fn scale(options: &Options, papers: &[Paper], queries: &[Query]) -> Result<()> {
    let mut rounds = SIZES.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (size, rounds) in SIZES.into_iter().zip(&mut rounds) {
            let figures = round(options, papers, queries, size).await?;
            eprintln!("{size}: {figures:.1?}");
            rounds.push(figures);
        }
    }
    println!(
        "| Notes | Indexing, s | Search p50, ms | p95, ms | Memory, MB | Rebuild at start, s |\n|--:|--:|--:|--:|--:|--:|"
    );
    for (size, mut rounds) in SIZES.into_iter().zip(rounds) {
        let [indexing, median, slow, memory, rebuild] = std::array::from_fn(|column| {
            rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
            rounds[ROUNDS / 2][column]
        });
        println!(
            "| {size} | {indexing:.1} | {median:.1} | {slow:.1} | {memory:.0} | {rebuild:.1} |"
        );
    }
    Ok(())
}

/// Each note is a title and eight sentences, drawn from the corpus.
async fn round(
    options: &Options,
    papers: &[Paper],
    queries: &[Query],
    size: usize,
) -> Result<[f64; 5]> {
    let sentences: Vec<_> = papers
        .iter()
        .flat_map(|paper| paper.text.split_inclusive(". "))
        .collect();
    let (folder, mut random) = (scratch_folder()?, fastrand::Rng::with_seed(1));
    let notes = (0..size).map(|at| {
        let text: String = (0..8)
            .map(|_| sentences[random.usize(..sentences.len())])
            .collect();
        (
            format!("{}/{at}.md", at / 100),
            format!("# {}\n\n{text}\n", papers[at % papers.len()].title),
        )
    });
    let (server, indexing) = index(options, folder.path(), notes).await?;
    let mut times = search(&server, queries).await?;
    times.sort();
    let [median, slow] =
        [50, 95].map(|percent| 1000.0 * times[times.len() * percent / 100].as_secs_f64());
    let (memory, _) = server.process.memory();
    drop(server);
    let (server, began) = (
        Server::start(&options.waypost, folder.path()).await?,
        Instant::now(),
    );
    ready(&server).await?;
    Ok([
        indexing.as_secs_f64(),
        median,
        slow,
        memory,
        began.elapsed().as_secs_f64(),
    ])
}

async fn index(
    options: &Options,
    folder: &Path,
    notes: impl Iterator<Item = (String, String)>,
) -> Result<(Server, Duration)> {
    let mut count = 0;
    for (path, text) in notes {
        let path = folder.join("notes").join(path);
        fs::create_dir_all(path.parent().context("a note has no folder")?)?;
        fs::write(path, text)?;
        count += 1;
    }
    let (server, began) = (
        Server::start(&options.waypost, folder).await?,
        Instant::now(),
    );
    server
        .post(
            "sources",
            json!({"name": "notes", "path": folder.join("notes")}),
        )
        .await?;
    let source = ready(&server).await?;
    ensure!(
        source["documents"] == count,
        "Not all {count} notes were read: {source}"
    );
    Ok((server, began.elapsed()))
}

async fn ready(server: &Server) -> Result<serde_json::Value> {
    loop {
        let source = server.get("sources/notes").await?;
        if source["status"] != "indexing" {
            return Ok(source);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// How long each query took.
async fn search(server: &Server, queries: &[Query]) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for query in queries {
        let endpoint = format!(
            "search?{}",
            serde_urlencoded::to_string([("q", &query.text)])?
        );
        let began = Instant::now();
        server.get(&endpoint).await?;
        times.push(began.elapsed());
    }
    Ok(times)
}
