//! Measures how fast a folder of notes is indexed and searched, through the API. The quality of the
//! results is measured by `waypost eval retrieval`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json_lines;
use crate::server::{Server, scratch_folder};
use crate::summary::Summary;

const NOTE_COUNTS: [usize; 2] = [10_000, 100_000];
const ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// A release build of `waypost`
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// A gzipped JSON Lines file with the fields `title` and `text`
    #[arg(long, value_name = "FILE")]
    corpus: PathBuf,
    /// A JSON Lines file with the field `text`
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

#[derive(Debug)]
struct Measurement {
    indexing_seconds: f64,
    search_p50_ms: f64,
    search_p95_ms: f64,
    memory_mb: f64,
    rebuild_seconds: f64,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options) -> Result<()> {
    let papers: Vec<Paper> = json_lines::read(GzDecoder::new(File::open(&options.corpus)?))?;
    let queries: Vec<Query> = json_lines::read(File::open(&options.queries)?)?;
    ensure!(
        !papers.is_empty() && !queries.is_empty(),
        "The corpus or the queries are empty."
    );

    // The sizes take turns, so that a machine whose speed drifts favours neither.
    let mut results = NOTE_COUNTS.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (note_count, rounds) in NOTE_COUNTS.into_iter().zip(&mut results) {
            let measurement = measure(&options.waypost, &papers, &queries, note_count).await?;
            eprintln!("{note_count}: {measurement:.1?}");
            rounds.push(measurement);
        }
    }

    println!(
        "| Notes | Indexing, s | Search p50, ms | p95, ms | Memory, MB | Rebuild at start, s |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for (note_count, rounds) in NOTE_COUNTS.into_iter().zip(results) {
        println!(
            "| {note_count} | {:.1} | {:.1} | {:.1} | {:.0} | {:.1} |",
            median(&rounds, |round| round.indexing_seconds),
            median(&rounds, |round| round.search_p50_ms),
            median(&rounds, |round| round.search_p95_ms),
            median(&rounds, |round| round.memory_mb),
            median(&rounds, |round| round.rebuild_seconds),
        );
    }
    Ok(())
}

fn median(rounds: &[Measurement], figure: fn(&Measurement) -> f64) -> f64 {
    Summary::of(rounds.iter().map(figure).collect()).median
}

/// Indexes a new folder of notes, searches it, and then restarts the server to time the rebuild.
async fn measure(
    binary: &Path,
    papers: &[Paper],
    queries: &[Query],
    note_count: usize,
) -> Result<Measurement> {
    let folder = scratch_folder()?;
    let notes = folder.path().join("notes");
    write_notes(&notes, papers, note_count)?;

    let server = Server::start(binary, folder.path()).await?;
    let started = Instant::now();
    server
        .post("sources", json!({"name": "notes", "path": notes}))
        .await?;
    let source = wait_until_indexed(&server).await?;
    ensure!(
        source["documents"] == note_count,
        "Not all {note_count} notes were read: {source}"
    );
    let indexing_seconds = started.elapsed().as_secs_f64();

    let mut search_ms = time_searches(&server, queries).await?;
    search_ms.sort_by(f64::total_cmp);
    let memory_mb = server.process.memory().own;
    drop(server);

    let server = Server::start(binary, folder.path()).await?;
    let started = Instant::now();
    wait_until_indexed(&server).await?;
    Ok(Measurement {
        indexing_seconds,
        search_p50_ms: search_ms[search_ms.len() * 50 / 100],
        search_p95_ms: search_ms[search_ms.len() * 95 / 100],
        memory_mb,
        rebuild_seconds: started.elapsed().as_secs_f64(),
    })
}

/// Writes the notes, a hundred to a folder. Each has a title and eight sentences from the corpus.
fn write_notes(root: &Path, papers: &[Paper], note_count: usize) -> Result<()> {
    let sentences: Vec<_> = papers
        .iter()
        .flat_map(|paper| paper.text.split_inclusive(". "))
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..note_count {
        let title = &papers[index % papers.len()].title;
        let text: String = (0..8)
            .map(|_| sentences[random.usize(..sentences.len())])
            .collect();
        let folder = root.join((index / 100).to_string());
        fs::create_dir_all(&folder)?;
        fs::write(
            folder.join(format!("{index}.md")),
            format!("# {title}\n\n{text}\n"),
        )?;
    }
    Ok(())
}

/// Returns the source once it has been indexed.
async fn wait_until_indexed(server: &Server) -> Result<Value> {
    loop {
        let source = server.get("sources/notes").await?;
        if source["status"] != "indexing" {
            return Ok(source);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Returns how many milliseconds each query took.
async fn time_searches(server: &Server, queries: &[Query]) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    for query in queries {
        let parameters = serde_urlencoded::to_string([("q", &query.text)])?;
        let endpoint = format!("search?{parameters}");
        let started = Instant::now();
        server.get(&endpoint).await?;
        times.push(1000.0 * started.elapsed().as_secs_f64());
    }
    Ok(times)
}
