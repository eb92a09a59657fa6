//! How well and how fast a source is searched, through the API, on a corpus with judged queries.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use tantivy::collector::TopDocs;
use tantivy::query::BooleanQuery;
use tantivy::schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexWriter, Term, doc};

use crate::lines;
use crate::server::{Server, scratch_folder};

const SIZES: [usize; 2] = [10_000, 100_000];
const ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// A release build
    #[arg(long, value_name = "FILE")]
    waypost: PathBuf,
    /// Gzipped JSON Lines with `_id`, `title` and `text`
    #[arg(long, value_name = "FILE")]
    corpus: PathBuf,
    /// JSON Lines with `text`, and the `relevant` ids
    #[arg(long, value_name = "FILE")]
    queries: PathBuf,
    /// The base URL of an OpenAI-compatible server of embeddings
    #[arg(long, value_name = "URL")]
    embedder: Option<String>,
    #[arg(long, default_value = "minilm")]
    model: String,
    /// Measure speed and memory at 10,000 and 100,000 notes, in place of quality
    #[arg(long, conflicts_with = "embedder")]
    scale: bool,
}

#[derive(Deserialize)]
struct Paper {
    #[serde(rename = "_id")]
    id: String,
    title: String,
    text: String,
}

#[derive(Deserialize)]
struct Query {
    text: String,
    relevant: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn print(options: Options) -> Result<()> {
    let papers: Vec<Paper> = lines(flate2::read::GzDecoder::new(File::open(&options.corpus)?))?;
    let queries: Vec<Query> = lines(File::open(&options.queries)?)?;
    ensure!(!papers.is_empty() && !queries.is_empty(), "The corpus or the queries are empty.");
    if options.scale { scale(&options, &papers, &queries).await } else { quality(&options, &papers, &queries).await }
}

async fn quality(options: &Options, papers: &[Paper], queries: &[Query]) -> Result<()> {
    let folder = scratch_folder()?;
    let notes =
        papers.iter().map(|paper| (format!("{}.md", paper.id), format!("# {}\n\n{}\n", paper.title, paper.text)));
    let (server, _) = index(options, folder.path(), notes).await?;
    println!("| Method | nDCG@10 |\n|---|--:|");
    println!("| BM25 on whole documents, English stems | {:.4} |", ndcg(queries, &baseline(papers, queries)?));
    println!("| Waypost, by words | {:.4} |", ndcg(queries, &search(&server, queries).await?.0));
    if let Some(url) = &options.embedder {
        let models = json!([{"id": options.model, "kind": "embedding"}]);
        server
            .post("providers", json!({"name": "Embedder", "driver": "openaicompat", "base_url": url, "models": models}))
            .await?;
        let embedded = ready(&server).await?["vectors"]["documents"].clone();
        ensure!(embedded == papers.len(), "Only {embedded} documents have vectors.");
        println!("| Waypost, with `{}` | {:.4} |", options.model, ndcg(queries, &search(&server, queries).await?.0));
    }
    Ok(())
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
        println!("| {size} | {indexing:.1} | {median:.1} | {slow:.1} | {memory:.0} | {rebuild:.1} |");
    }
    Ok(())
}

/// Each note is a title and eight sentences, drawn from the corpus.
async fn round(options: &Options, papers: &[Paper], queries: &[Query], size: usize) -> Result<[f64; 5]> {
    let sentences: Vec<_> = papers.iter().flat_map(|paper| paper.text.split_inclusive(". ")).collect();
    let (folder, mut random) = (scratch_folder()?, fastrand::Rng::with_seed(1));
    let notes = (0..size).map(|at| {
        let text: String = (0..8).map(|_| sentences[random.usize(..sentences.len())]).collect();
        (format!("{}/{at}.md", at / 100), format!("# {}\n\n{text}\n", papers[at % papers.len()].title))
    });
    let (server, indexing) = index(options, folder.path(), notes).await?;
    let (_, mut times) = search(&server, queries).await?;
    times.sort();
    let [median, slow] = [50, 95].map(|percent| 1000.0 * times[times.len() * percent / 100].as_secs_f64());
    let (memory, _) = server.process.memory();
    drop(server);
    let (server, began) = (Server::start(&options.waypost, folder.path()).await?, Instant::now());
    ready(&server).await?;
    Ok([indexing.as_secs_f64(), median, slow, memory, began.elapsed().as_secs_f64()])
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
    let (server, began) = (Server::start(&options.waypost, folder).await?, Instant::now());
    server.post("sources", json!({"name": "notes", "path": folder.join("notes")})).await?;
    let source = ready(&server).await?;
    ensure!(source["documents"] == count, "Not all {count} notes were read: {source}");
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

/// The ids that each query found, and how long each took.
async fn search(server: &Server, queries: &[Query]) -> Result<(Vec<Vec<String>>, Vec<Duration>)> {
    let (mut found, mut times) = (Vec::new(), Vec::new());
    for query in queries {
        let (endpoint, began) =
            (format!("search?{}", serde_urlencoded::to_string([("q", &query.text)])?), Instant::now());
        let hits = server.get(&endpoint).await?;
        times.push(began.elapsed());
        let paths = hits["items"].as_array().into_iter().flatten().filter_map(|hit| hit["path"].as_str());
        found.push(paths.map(|path| path.trim_end_matches(".md").to_owned()).collect());
    }
    Ok((found, times))
}

/// tantivy as it comes.
fn baseline(papers: &[Paper], queries: &[Query]) -> Result<Vec<Vec<String>>> {
    let indexing = TextFieldIndexing::default().set_tokenizer("en_stem").set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    let field = schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    let index = Index::create_in_ram(schema.build());
    let mut writer: IndexWriter = index.writer_with_num_threads(1, 1 << 30)?;
    for paper in papers {
        writer.add_document(doc!(field => format!("{} {}", paper.title, paper.text)))?;
    }
    writer.commit()?;
    let (searcher, mut analyser) = (index.reader()?.searcher(), index.tokenizer_for_field(field)?);
    ensure!(searcher.segment_readers().len() == 1, "The corpus is too large for one segment.");
    let found = queries.iter().map(|query| {
        let mut terms = Vec::new();
        analyser.token_stream(&query.text).process(&mut |token| terms.push(Term::from_field_text(field, &token.text)));
        let best =
            searcher.search(&BooleanQuery::new_multiterms_query(terms), &TopDocs::with_limit(10).order_by_score())?;
        Ok(best.into_iter().map(|(_, address)| papers[address.doc_id as usize].id.clone()).collect())
    });
    found.collect()
}

fn ndcg(queries: &[Query], found: &[Vec<String>]) -> f64 {
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let scores = queries.iter().zip(found).map(|(query, ids)| {
        let ranks = ids.iter().take(10).enumerate().filter(|(_, id)| query.relevant.contains(id));
        ranks.map(|(rank, _)| gain(rank)).sum::<f64>() / (0..query.relevant.len().clamp(1, 10)).map(gain).sum::<f64>()
    });
    scores.sum::<f64>() / queries.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relevant_document_counts_for_less_the_later_it_comes() {
        let queries = [Query { text: String::new(), relevant: vec!["a".into()] }];
        let score = |ids: &[&str]| ndcg(&queries, &[ids.iter().map(|id| (*id).to_owned()).collect()]);
        assert_eq!([score(&["a"]), score(&["x", "y", "a"]), score(&["x"])], [1.0, 0.5, 0.0]);
    }
}
