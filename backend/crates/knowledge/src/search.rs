//! Searches the sources that a caller may read: by words, and also by meaning where the documents
//! have vectors.

use std::ops::Range;

use uuid::Uuid;
use waypost_api::{EMBEDDING_ROUTE, Hit, RunKind};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_gateway::Texts;
use waypost_runs::{NewRun, Run};
use waypost_store::auth::Caller;

use crate::blocking::run_blocking;
use crate::note::{PASSAGE_BYTES, split_text};
use crate::ranking::{CANDIDATES, RankedDocument, best_passage, fuse};
use crate::service::Knowledge;
use crate::source_store::SavedSource;

const MAX_QUERY_CHARS: usize = 1000;
/// This is more than the number of documents that are wanted, because one long document can fill
/// many places with its sections.
const CANDIDATE_SECTIONS: usize = CANDIDATES * 2;
const WHOLE_TEXT: Range<usize> = 0..usize::MAX;

/// The part of a document that a hit's snippet is taken from.
struct Excerpt {
    id: i64,
    source_id: Uuid,
    path: String,
    title: String,
    text: Vec<u8>,
}

impl Knowledge {
    /// Returns the best hits in one source, or in all that the reader may read. Embedding the query
    /// is a step of `run`, or else gets a run of its own. If that fails, words alone decide.
    pub async fn search(
        &self,
        reader: &Caller,
        run: Option<&Run>,
        query: &str,
        source: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        let query = field::text("q", query, MAX_QUERY_CHARS)?;
        if query.is_empty() {
            return Err(Error::invalid("q", "Give some words to search for."));
        }
        let sources = match source {
            Some(name) => vec![self.readable_source(reader, name)?],
            None => self.readable_sources(reader),
        };
        let source_ids: Vec<_> = sources.iter().map(|source| source.id).collect();
        let vector = self.embed_query(reader, run, &query, &source_ids).await;

        let knowledge = self.clone();
        let words = query.clone();
        let rank = move || knowledge.rank_documents(&words, vector, &source_ids, limit);
        let ranked = run_blocking(rank).await?.map_err(Error::internal)?;

        let mut excerpts = self.read_excerpts(&ranked).await?;
        let mut hits = Vec::new();
        for document in &ranked {
            // A document may have been deleted since it was ranked.
            if let Some(index) = excerpts.iter().position(|row| row.id == document.id) {
                let excerpt = excerpts.swap_remove(index);
                hits.extend(to_hit(document, excerpt, &sources, &query));
            }
        }
        Ok(hits)
    }

    /// Searches the words and the vectors, and fuses the two rankings. This blocks.
    fn rank_documents(
        &self,
        words: &str,
        vector: Option<Vec<f32>>,
        sources: &[Uuid],
        limit: usize,
    ) -> tantivy::Result<Vec<RankedDocument>> {
        let source_filter = if self.covers_every_source(sources) {
            None
        } else {
            Some(sources)
        };
        let matches = self
            .inner
            .index
            .search(words, source_filter, CANDIDATE_SECTIONS)?;
        let neighbours = match vector {
            Some(vector) => self
                .inner
                .vectors
                .read()
                .nearest(&vector, sources, CANDIDATES),
            None => Vec::new(),
        };
        Ok(fuse(matches, neighbours, limit))
    }

    fn covers_every_source(&self, sources: &[Uuid]) -> bool {
        let followers = self.inner.followers.lock();
        followers.keys().all(|source| sources.contains(source))
    }

    /// Returns the query's vector, or `None` if it would be of no use or cannot be made.
    async fn embed_query(
        &self,
        caller: &Caller,
        run: Option<&Run>,
        query: &str,
        sources: &[Uuid],
    ) -> Option<Vec<f32>> {
        let gateway = &self.inner.gateway;
        let model = gateway.embedding_model()?;
        let has_vectors = self.inner.vectors.read().has_any(&model, sources);
        if !has_vectors || gateway.is_cooling_down(EMBEDDING_ROUTE) {
            return None;
        }

        let texts = Texts {
            model: &model,
            texts: &[query],
            is_interactive: true,
        };
        if let Some(run) = run {
            return gateway.embed(run, texts).await.ok()?.pop();
        }

        let new_run = NewRun {
            by: caller,
            kind: RunKind::Search,
            chat: None,
            agent: None,
            route: Some(EMBEDDING_ROUTE),
        };
        let run = self.inner.runs.start_alone(new_run).await.ok()?;
        match gateway.embed(&run, texts).await {
            Ok(mut vectors) => {
                let _ = run.finish(Ok(())).await;
                vectors.pop()
            }
            Err(early_end) => {
                let _ = run.finish(Err(early_end)).await;
                None
            }
        }
    }

    /// Reads the best section of each document, or its whole text if only its meaning matched.
    async fn read_excerpts(&self, ranked: &[RankedDocument]) -> sqlx::Result<Vec<Excerpt>> {
        // The query adds one to the start, so the largest value leaves room for that.
        let to_sql_integer = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX - 1);
        let mut ids = Vec::new();
        let mut starts = Vec::new();
        let mut lengths = Vec::new();
        for document in ranked {
            let range = document.section.clone().unwrap_or(WHOLE_TEXT);
            ids.push(document.id);
            starts.push(to_sql_integer(range.start));
            lengths.push(to_sql_integer(range.len()));
        }

        sqlx::query_as!(
            Excerpt,
            r#"SELECT id AS "id!", source_id, path, title,
                      substr(convert_to(text, 'UTF8'), start + 1, length) AS "text!"
               FROM unnest($1::bigint[], $2::integer[], $3::integer[]) AS wanted (id, start, length)
               JOIN documents USING (id) WHERE problem IS NULL"#,
            &ids,
            &starts,
            &lengths
        )
        .fetch_all(&self.inner.pool)
        .await
    }
}

/// Builds a hit, with the passage that fits best as its snippet. Returns `None` if the document is
/// not in one of `sources`, or has lost that passage since it was ranked.
fn to_hit(
    document: &RankedDocument,
    excerpt: Excerpt,
    sources: &[SavedSource],
    query: &str,
) -> Option<Hit> {
    let source = sources
        .iter()
        .find(|source| source.id == excerpt.source_id)?;
    let text = String::from_utf8_lossy(&excerpt.text);
    let passages = split_text(&text, PASSAGE_BYTES);
    let passage = match document.section {
        Some(_) => best_passage(&text, &passages, query)?,
        None => passages.get(document.passage)?.clone(),
    };

    let excerpt_start = document.section.as_ref().map_or(0, |section| section.start);
    Some(Hit {
        source: source.settings.name.clone(),
        path: excerpt.path,
        title: excerpt.title,
        offset: excerpt_start + passage.start,
        snippet: text[passage].trim().to_owned(),
        score: document.score,
    })
}
