//! A search: by words, by meaning where there are vectors, and the two rankings fused.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use uuid::Uuid;
use waypost_api::{EMBEDDING_ROUTE, Hit, RunKind};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_gateway::Texts;
use waypost_runs::{NewRun, Run};
use waypost_store::auth::Caller;
use waypost_text::words::Language;

use super::index::Match;
use super::note::{PASSAGE_BYTES, pieces};
use super::vectors::Near;
use super::{Knowledge, Saved, blocking};

const MAX_QUERY_CHARS: usize = 1000;
/// From each ranking.
const CANDIDATES: usize = 200;
/// The share of a score that words decide.
const WORDS_WEIGHT: f32 = 0.5;

#[derive(Default)]
struct Found {
    score: f32,
    /// The best by its words.
    section: Option<Range<usize>>,
    /// The best by its meaning.
    passage: usize,
}

impl Knowledge {
    /// Embedding the query is a step of `run`, or else of a run of its own. If that fails, words alone decide.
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
            Some(name) => vec![self.readable_named(reader, name)?],
            None => self.readable(reader),
        };
        let ids: Vec<_> = sources.iter().map(|source| source.id).collect();
        let meaning = self.meaning(reader, run, &query, &ids).await;

        let (knowledge, words) = (self.clone(), query.clone());
        let ranked = blocking(move || {
            let is_all = knowledge
                .0
                .followers
                .lock()
                .keys()
                .all(|source| ids.contains(source));
            // One long document can fill many places with its sections.
            let matches =
                knowledge
                    .0
                    .index
                    .search(&words, (!is_all).then_some(&ids[..]), CANDIDATES * 2)?;
            let near = meaning.map(|vector| {
                knowledge
                    .0
                    .embedding
                    .vectors
                    .read()
                    .nearest(&vector, &ids, CANDIDATES)
            });
            tantivy::Result::Ok(fuse(matches, near.unwrap_or_default(), limit))
        });
        let ranked = ranked.await?.map_err(Error::internal)?;
        self.hits(&sources, &query, ranked).await
    }

    async fn meaning(
        &self,
        by: &Caller,
        run: Option<&Run>,
        query: &str,
        sources: &[Uuid],
    ) -> Option<Vec<f32>> {
        let model = self.0.gateway.embedding_model().filter(|model| {
            let vectors = self.0.embedding.vectors.read();
            vectors.model == *model
                && vectors
                    .documents
                    .values()
                    .any(|held| sources.contains(&held.source))
        })?;
        if self.0.gateway.is_cooling_down(EMBEDDING_ROUTE) {
            return None;
        }
        let texts = Texts {
            model: &model,
            texts: &[query],
            is_awaited: true,
        };
        if let Some(run) = run {
            return self.0.gateway.embed(run, texts).await.ok()?.pop();
        }
        let new = NewRun {
            by,
            kind: RunKind::Search,
            chat: None,
            agent: None,
            route: Some(EMBEDDING_ROUTE),
        };
        let run = self.0.runs.start_alone(new).await.ok()?;
        let made = self.0.gateway.embed(&run, texts).await;
        let _ = run
            .finish(made.as_ref().map(drop).map_err(Clone::clone))
            .await;
        made.ok()?.pop()
    }

    async fn hits(
        &self,
        sources: &[Saved],
        query: &str,
        ranked: Vec<(i64, Found)>,
    ) -> Result<Vec<Hit>> {
        let ids: Vec<_> = ranked.iter().map(|(id, _)| *id).collect();
        let bound = |at: usize| i32::try_from(at).unwrap_or(i32::MAX - 1);
        let sections = ranked
            .iter()
            .map(|(_, found)| found.section.clone().unwrap_or(0..usize::MAX));
        let (starts, lengths): (Vec<_>, Vec<_>) = sections
            .map(|part| (bound(part.start), bound(part.len())))
            .unzip();
        let rows = sqlx::query!(
            r#"SELECT id AS "id!", source_id, path, title, substr(convert_to(text, 'UTF8'), start + 1, length) AS "text!"
               FROM unnest($1::bigint[], $2::integer[], $3::integer[]) AS wanted (id, start, length)
               JOIN documents USING (id) WHERE problem IS NULL"#,
            &ids,
            &starts,
            &lengths
        );
        let mut rows: HashMap<_, _> = rows
            .map(|row| (row.id, row))
            .fetch_all(&self.0.pool)
            .await?
            .into_iter()
            .collect();
        let hits = ranked.into_iter().filter_map(|(id, found)| {
            let row = rows.remove(&id)?;
            let source = sources
                .iter()
                .find(|source| source.id == row.source_id)?
                .settings
                .name
                .clone();
            let text = String::from_utf8_lossy(&row.text);
            let passages = pieces(&text, PASSAGE_BYTES);
            let (start, passage) = match found.section {
                Some(section) => (section.start, fitting(&text, passages, query)?),
                None => (0, passages.get(found.passage)?.clone()),
            };
            let (offset, snippet) = (start + passage.start, text[passage].trim().to_owned());
            Some(Hit {
                source,
                path: row.path,
                title: row.title,
                snippet,
                offset,
                score: found.score,
            })
        });
        Ok(hits.collect())
    }
}

/// A weighted sum of the two scores, each scaled to its own ranking. Both come best first.
fn fuse(matches: Vec<Match>, near: Vec<Near>, limit: usize) -> Vec<(i64, Found)> {
    let mut found = HashMap::<i64, Found>::new();
    let weight = if near.is_empty() { 1.0 } else { WORDS_WEIGHT };
    let best = matches
        .first()
        .map_or(1.0, |first| first.score.max(f32::MIN_POSITIVE));
    for Match {
        document,
        section,
        score,
    } in matches
    {
        found.entry(document).or_insert(Found {
            score: weight * score / best,
            section: Some(section),
            passage: 0,
        });
    }
    if let (Some(first), Some(last)) = (near.first(), near.last()) {
        // In a small source the last is no stranger, and a lead of a hair must not count as everything.
        let floor = if near.len() < CANDIDATES {
            last.cosine.min(first.cosine - 0.3)
        } else {
            last.cosine
        };
        let range = (first.cosine - floor).max(f32::EPSILON);
        for Near {
            document,
            passage,
            cosine,
        } in near
        {
            let entry = found.entry(document).or_default();
            (entry.score, entry.passage) = (
                entry.score + (1.0 - weight) * (cosine - floor) / range,
                passage,
            );
        }
    }
    let mut ranked: Vec<_> = found
        .into_iter()
        .filter(|(_, found)| found.score > 0.0)
        .collect();
    ranked.sort_unstable_by(|a, b| b.1.score.total_cmp(&a.1.score).then(a.0.cmp(&b.0)));
    ranked.truncate(limit);
    ranked
}

/// The passage with the most of the query's words, where a word that few passages have counts for more.
fn fitting(text: &str, passages: Vec<Range<usize>>, query: &str) -> Option<Range<usize>> {
    if passages.len() == 1 {
        return passages.into_iter().next();
    }
    let language = Language::of(text);
    let stems: Vec<HashSet<_>> = passages
        .iter()
        .map(|at| language.stems(&text[at.clone()]).into_iter().collect())
        .collect();
    let wanted = language.telling_stems(query);
    let worth = |word: &String| 1000 / stems.iter().filter(|own| own.contains(word)).count();
    let fit = |own: &HashSet<String>| {
        wanted
            .iter()
            .filter(|word| own.contains(*word))
            .map(worth)
            .sum::<usize>()
    };
    passages
        .into_iter()
        .zip(&stems)
        .rev()
        .max_by_key(|(_, own)| fit(own))
        .map(|(passage, _)| passage)
}
