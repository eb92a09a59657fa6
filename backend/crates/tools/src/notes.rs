//! The `search`, `read` and `list` tools, which work on the sources that the caller may read.

use serde::Deserialize;
use serde_json::Value;
use waypost_api::{BuiltInTool, Candidates, Hit, Part, Purpose, Ranking, Reference};
use waypost_core::prompt::Tool;
use waypost_decisions::{DecisionContext, finish_run};
use waypost_runs::{EarlyEnd, Run};
use waypost_store::auth::Caller;

use crate::arguments;
use crate::definitions::definition;
use crate::output::{self, ToolOutcome, ToolOutput, unknown_tool};
use crate::service::Tools;

const SOURCE_TOOLS: [BuiltInTool; 3] = [BuiltInTool::Search, BuiltInTool::Read, BuiltInTool::List];
/// A search that is not reranked returns at most this many hits.
const MAX_HITS: usize = 6;
/// A search that is reranked lets the decision model choose among this many hits.
const MAX_RERANK_CANDIDATES: usize = 20;

#[derive(Deserialize)]
pub(crate) struct SearchArguments {
    query: String,
    source: Option<String>,
}

/// The arguments of `read` and of `list`.
#[derive(Deserialize)]
pub(crate) struct PathArguments {
    source: Option<String>,
    #[serde(default)]
    path: String,
    #[serde(default)]
    offset: usize,
}

impl Tools {
    /// Returns the definitions of `search`, `read` and `list`, for a caller outside any agent. A
    /// caller who may read no source gets none.
    pub fn source_tools(&self, caller: &Caller) -> Vec<Tool> {
        let sources = self.knowledge.readable_source_names(caller);
        if sources.is_empty() {
            return Vec::new();
        }
        SOURCE_TOOLS
            .iter()
            .map(|tool| definition(*tool, &sources))
            .collect()
    }

    /// Calls one of the [`source_tools`](Self::source_tools), and returns its raw text.
    pub async fn call_source_tool(
        &self,
        caller: &Caller,
        name: &str,
        arguments: &Value,
    ) -> Result<String, String> {
        let json = arguments.to_string();
        let output = match BuiltInTool::from_word(name) {
            Some(BuiltInTool::Search) => {
                let search = arguments::parse(&json)?;
                self.search_notes(caller, None, search).await?
            }
            Some(BuiltInTool::Read) => self.read_note(caller, arguments::parse(&json)?).await?,
            Some(BuiltInTool::List) => self.list_notes(caller, arguments::parse(&json)?).await?,
            _ => return Err(unknown_tool(name)),
        };
        Ok(output.text)
    }

    /// Searches the sources. Requests to models are steps of `run`, or else get runs of their own.
    pub(crate) async fn search_notes(
        &self,
        caller: &Caller,
        run: Option<&Run>,
        arguments: SearchArguments,
    ) -> ToolOutcome {
        let SearchArguments { query, source } = arguments;
        let source = match source {
            Some(name) => Some(self.resolve_source(caller, Some(&name))?),
            None => None,
        };
        let settings = self.decisions.settings().await;
        let settings = settings.map_err(|error| error.message)?;
        let limit = if settings.rerank_search {
            MAX_RERANK_CANDIDATES
        } else {
            MAX_HITS
        };
        let mut hits = self
            .knowledge
            .search(caller, run, &query, source.as_deref(), limit)
            .await
            .map_err(|error| error.message)?;

        let mut rerank_failed = false;
        if settings.rerank_search && hits.len() > settings.search_hits {
            let candidates = Candidates {
                query,
                candidates: hits.iter().map(to_candidate).collect(),
                top: Some(settings.search_hits),
            };
            let ranking = match run {
                Some(run) => self.rerank_in_run(caller, run, candidates).await,
                None => self.rerank_in_new_run(caller, candidates).await,
            };
            if let Some(ranking) = ranking {
                let best = ranking.items.iter();
                hits = best.map(|item| hits[item.index].clone()).collect();
            } else {
                hits.truncate(MAX_HITS);
                rerank_failed = true;
            }
        }

        let mut sections: Vec<_> = hits.iter().map(format_hit).collect();
        if hits.is_empty() {
            sections.push("Nothing was found. Other words may find more.".to_owned());
        }
        if self.knowledge.is_indexing() {
            sections.push("Some files are still being indexed.".to_owned());
        }
        // Within a run, the failure is in the receipt already.
        if rerank_failed && run.is_none() {
            let note = "The decision model is unavailable, so the hits were not reranked.";
            sections.push(note.to_owned());
        }

        let references = hits
            .iter()
            .map(|hit| Reference::document(&hit.source, &hit.path, &hit.title).into_snippet())
            .collect();
        Ok(ToolOutput {
            text: sections.join("\n\n---\n\n"),
            references,
        })
    }

    /// Reranks hits as steps of `run`. If that fails, the run's reader gets a notice.
    async fn rerank_in_run(
        &self,
        caller: &Caller,
        run: &Run,
        candidates: Candidates,
    ) -> Option<Ranking> {
        let ranking = self.rank_hits(caller, run, candidates).await;
        match run.recover_unless_halted(ranking).ok()? {
            Ok(ranking) => Some(ranking),
            Err(error) => {
                let text = format!("The hits were not reranked. {error}");
                let _ = run.emit(vec![Part::Notice { text }]).await;
                None
            }
        }
    }

    async fn rerank_in_new_run(&self, caller: &Caller, candidates: Candidates) -> Option<Ranking> {
        let run = self.decisions.start_run(caller).await.ok()?;
        let ranking = self.rank_hits(caller, &run, candidates).await;
        finish_run(run, ranking).await.outcome.ok()
    }

    async fn rank_hits(
        &self,
        caller: &Caller,
        run: &Run,
        candidates: Candidates,
    ) -> Result<Ranking, EarlyEnd> {
        let context = DecisionContext {
            run,
            by: caller,
            purpose: Purpose::Rerank,
            name: "search",
        };
        self.decisions.rank(context, candidates).await
    }

    pub(crate) async fn read_note(&self, caller: &Caller, arguments: PathArguments) -> ToolOutcome {
        let source = self.resolve_source(caller, arguments.source.as_deref())?;
        let note = self
            .knowledge
            .read(caller, &source, &arguments.path)
            .await
            .map_err(|error| format!("{error} “list” shows what a folder holds."))?;

        let page = output::page_at(&note.text, arguments.offset)?;
        Ok(ToolOutput {
            text: format!("source: {}\npath: {}\n{page}", note.source, note.path),
            references: vec![Reference::document(&note.source, &note.path, &note.title)],
        })
    }

    pub(crate) async fn list_notes(
        &self,
        caller: &Caller,
        arguments: PathArguments,
    ) -> ToolOutcome {
        let source = self.resolve_source(caller, arguments.source.as_deref())?;
        let page = self
            .knowledge
            .list(caller, &source, &arguments.path, arguments.offset)
            .await
            .map_err(|error| error.message)?;

        let mut lines = Vec::new();
        for item in page.items {
            lines.push(match item.documents {
                Some(count) => format!("{}/ ({count} inside)", item.path),
                None => item.path,
            });
        }
        if let Some(offset) = page.next {
            let note = format!("\n[Cut. To read on, call again with offset {offset}.]");
            lines.push(note);
        }

        let mut text = output::truncate(lines.join("\n"));
        if text.is_empty() {
            text = "It is empty.".to_owned();
        }
        Ok(ToolOutput::without_references(text))
    }

    /// Returns the exact name of the source that a call means. The call may leave it out if there
    /// is only one. An error lists the sources, so that the model's next call can be right.
    fn resolve_source(&self, caller: &Caller, requested: Option<&str>) -> Result<String, String> {
        let mut names = self.knowledge.readable_source_names(caller);
        let index = match requested {
            Some(requested) => {
                let requested = requested.trim().to_lowercase();
                names
                    .iter()
                    .position(|name| name.to_lowercase() == requested)
            }
            None if names.len() == 1 => Some(0),
            None => None,
        };
        match index {
            Some(index) => Ok(names.swap_remove(index)),
            None => Err(format!("“source” must be one of: {}.", names.join(", "))),
        }
    }
}

fn to_candidate(hit: &Hit) -> Value {
    format!("{}\n{}", hit.path, hit.snippet).into()
}

fn format_hit(hit: &Hit) -> String {
    let mut header = format!("source: {}\npath: {}", hit.source, hit.path);
    if hit.offset > 0 {
        header += &format!("\noffset: {}", hit.offset);
    }
    format!("{header}\n{}", hit.snippet)
}
