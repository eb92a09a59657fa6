//! `search`, `read` and `list`.

use serde::Deserialize;
use waypost_api::{Candidates, Part, Purpose, Ranking, Reference};
use waypost_core::error::Error;
use waypost_decisions::Occasion;
use waypost_runs::Run;
use waypost_store::auth::Caller;

use super::{Outcome, Output, Tools, cut, window};

const HITS: usize = 6;
const RERANKED_HITS: usize = 20;

#[derive(Deserialize)]
pub struct Search {
    query: String,
    source: Option<String>,
}

#[derive(Deserialize)]
pub struct Place {
    source: Option<String>,
    #[serde(default)]
    path: String,
    #[serde(default)]
    offset: usize,
}

impl Tools {
    pub(super) async fn search_notes(
        &self,
        by: &Caller,
        run: Option<&Run>,
        Search { query, source }: Search,
    ) -> Outcome {
        let source = source.map(|name| self.source(by, Some(name))).transpose()?;
        let settings = self.decisions.settings().await.map_err(sentence)?;
        let limit = if settings.rerank_search {
            RERANKED_HITS
        } else {
            HITS
        };
        let mut hits = self
            .knowledge
            .search(by, run, &query, source.as_deref(), limit)
            .await
            .map_err(sentence)?;
        let mut is_unranked = false;
        if settings.rerank_search && hits.len() > settings.search_hits {
            let candidates = hits
                .iter()
                .map(|hit| format!("{}\n{}", hit.path, hit.snippet).into())
                .collect();
            match self
                .rerank(
                    by,
                    run,
                    Candidates {
                        query,
                        candidates,
                        top: Some(settings.search_hits),
                    },
                )
                .await
            {
                Some(best) => {
                    hits = best
                        .items
                        .iter()
                        .map(|one| hits[one.index].clone())
                        .collect()
                }
                None => {
                    hits.truncate(HITS);
                    is_unranked = true;
                }
            }
        }
        let mut passages: Vec<_> = hits
            .iter()
            .map(|hit| {
                let offset = if hit.offset > 0 {
                    format!("\noffset: {}", hit.offset)
                } else {
                    String::new()
                };
                format!(
                    "source: {}\npath: {}{offset}\n{}",
                    hit.source, hit.path, hit.snippet
                )
            })
            .collect();
        passages.extend(
            hits.is_empty()
                .then(|| "Nothing was found. Other words may find more.".to_owned()),
        );
        passages.extend(
            self.knowledge
                .is_reading()
                .then(|| "Some files are still being indexed.".to_owned()),
        );
        // A run has this in its receipt.
        passages.extend((is_unranked && run.is_none()).then(|| {
            "The decision model is unavailable, so the hits were not reranked.".to_owned()
        }));
        let read = hits
            .iter()
            .map(|hit| Reference::document(&hit.source, &hit.path, &hit.title).snippet());
        Ok(Output {
            text: passages.join("\n\n---\n\n"),
            read: read.collect(),
        })
    }

    /// As steps of `run`, whose reader is told of a failure, or else in a run of its own.
    async fn rerank(&self, by: &Caller, run: Option<&Run>, given: Candidates) -> Option<Ranking> {
        let (purpose, name) = (Purpose::Rerank, "search");
        let Some(run) = run else {
            let run = self.decisions.start(by).await.ok()?;
            let ranked = self
                .decisions
                .rank(
                    Occasion {
                        run: &run,
                        by,
                        purpose,
                        name,
                    },
                    given,
                )
                .await;
            return waypost_decisions::finish(run, ranked).await.outcome.ok();
        };
        match run
            .can_do_without(
                self.decisions
                    .rank(
                        Occasion {
                            run,
                            by,
                            purpose,
                            name,
                        },
                        given,
                    )
                    .await,
            )
            .ok()?
        {
            Ok(ranking) => Some(ranking),
            Err(why) => run
                .emit(vec![Part::Notice {
                    text: format!("The hits were not reranked. {why}"),
                }])
                .await
                .ok()
                .and(None),
        }
    }

    pub(super) async fn read_note(
        &self,
        by: &Caller,
        Place {
            source,
            path,
            offset,
        }: Place,
    ) -> Outcome {
        let note = self
            .knowledge
            .read(by, &self.source(by, source)?, &path)
            .await;
        let note = note.map_err(|error| format!("{error} “list” shows what a folder holds."))?;
        let text = format!(
            "source: {}\npath: {}\n{}",
            note.source,
            note.path,
            window(&note.text, offset)?
        );
        Ok(Output {
            text,
            read: vec![Reference::document(&note.source, &note.path, &note.title)],
        })
    }

    pub(super) async fn list_notes(
        &self,
        by: &Caller,
        Place {
            source,
            path,
            offset,
        }: Place,
    ) -> Outcome {
        let page = self
            .knowledge
            .list(by, &self.source(by, source)?, &path, offset)
            .await
            .map_err(sentence)?;
        let lines = page.items.into_iter().map(|listed| match listed.documents {
            Some(count) => format!("{}/ ({count} inside)", listed.path),
            None => listed.path,
        });
        let more = page
            .next
            .map(|offset| format!("\n[Cut. To read on, call again with offset {offset}.]"));
        let text = lines.chain(more).collect::<Vec<_>>().join("\n");
        Ok(Output {
            text: if text.is_empty() {
                "It is empty.".to_owned()
            } else {
                cut(text)
            },
            read: Vec::new(),
        })
    }

    /// An error names the sources, so that the next call can be right.
    fn source(&self, by: &Caller, named: Option<String>) -> Result<String, String> {
        let mut names = self.knowledge.names_for(by);
        let is_meant = |name: &String| match &named {
            Some(named) => name.to_lowercase() == named.trim().to_lowercase(),
            None => names.len() == 1,
        };
        match names.iter().position(is_meant) {
            Some(at) => Ok(names.swap_remove(at)),
            None => Err(format!("“source” must be one of: {}.", names.join(", "))),
        }
    }
}

fn sentence(error: Error) -> String {
    error.message
}
