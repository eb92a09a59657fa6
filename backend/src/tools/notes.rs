//! `search`, `read` and `list`.

use serde::Deserialize;
use waypost_api::Reference;

use super::{Outcome, Output, Tools, cut, window};
use crate::auth::Caller;
use crate::error::Error;
use crate::runs::Run;

const HITS: usize = 6;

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
    pub(super) async fn search_notes(&self, by: &Caller, run: &Run, Search { query, source }: Search) -> Outcome {
        let source = source.map(|name| self.source(by, Some(name))).transpose()?;
        let hits = self.knowledge.search(by, Some(run), &query, source.as_deref(), HITS).await.map_err(sentence)?;
        let mut passages: Vec<_> = hits
            .iter()
            .map(|hit| {
                let offset = if hit.offset > 0 { format!("\noffset: {}", hit.offset) } else { String::new() };
                format!("source: {}\npath: {}{offset}\n{}", hit.source, hit.path, hit.snippet)
            })
            .collect();
        passages.extend(hits.is_empty().then(|| "Nothing was found. Other words may find more.".to_owned()));
        passages.extend(self.knowledge.is_reading().then(|| "Some files are still being indexed.".to_owned()));
        let read = hits.iter().map(|hit| Reference::document(&hit.source, &hit.path, &hit.title).snippet());
        Ok(Output { text: passages.join("\n\n---\n\n"), read: read.collect() })
    }

    pub(super) async fn read_note(&self, by: &Caller, Place { source, path, offset }: Place) -> Outcome {
        let note = self.knowledge.read(by, &self.source(by, source)?, &path).await;
        let note = note.map_err(|error| format!("{error} “list” shows what a folder holds."))?;
        let text = format!("source: {}\npath: {}\n{}", note.source, note.path, window(&note.text, offset)?);
        Ok(Output { text, read: vec![Reference::document(&note.source, &note.path, &note.title)] })
    }

    pub(super) async fn list_notes(&self, by: &Caller, Place { source, path, offset }: Place) -> Outcome {
        let page = self.knowledge.list(by, &self.source(by, source)?, &path, offset).await.map_err(sentence)?;
        let lines = page.items.into_iter().map(|listed| match listed.documents {
            Some(count) => format!("{}/ ({count} inside)", listed.path),
            None => listed.path,
        });
        let more = page.next.map(|offset| format!("\n[Cut. To read on, call again with offset {offset}.]"));
        let text = lines.chain(more).collect::<Vec<_>>().join("\n");
        Ok(Output { text: if text.is_empty() { "It is empty.".to_owned() } else { cut(text) }, read: Vec::new() })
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
