//! `web_search`, through SearXNG or Brave.

use reqwest::StatusCode;
use serde_json::Value;
use url::Url;
use waypost_api::{Reference, ReferenceKind, SearchEngine, ToolSettings};
use waypost_core::field::excerpt;

use super::Addresses;
use crate::{Outcome, Output, Tools, body, cut, send, within};

const BRAVE: &str = "https://api.search.brave.com";
const SECONDS: u64 = 15;
const RESULTS: usize = 8;
/// Brave's limit. It also bounds what a query can carry out.
const MAX_QUERY_CHARS: usize = 400;

impl Tools {
    pub(crate) async fn search_web(&self, settings: &ToolSettings, query: &str) -> Outcome {
        if query.chars().count() > MAX_QUERY_CHARS {
            return Err(format!("A query is at most {MAX_QUERY_CHARS} characters."));
        }
        let engine = settings.search_engine.ok_or("No search engine is set.")?;
        let (path, extra, list, snippet) = match engine {
            SearchEngine::Searxng => ("/search", ("format", "json"), "/results", "content"),
            SearchEngine::Brave => (
                "/res/v1/web/search",
                ("text_decorations", "false"),
                "/web/results",
                "description",
            ),
        };
        let mut url = Url::parse(settings.search_url.as_deref().unwrap_or(BRAVE))
            .map_err(|error| error.to_string())?;
        url.set_path(&format!(
            "{}{path}",
            url.path().trim_end_matches('/').trim_end_matches(path)
        ));
        url.query_pairs_mut()
            .clear()
            .extend_pairs([("q", query), extra]);
        let request = self.http.get(url).header("accept", "application/json");
        let request = match (self.key(settings.credential_ref.as_ref()).await?, engine) {
            (Some(key), SearchEngine::Brave) => {
                request.header("x-subscription-token", key.expose())
            }
            (Some(key), SearchEngine::Searxng) => request.bearer_auth(key.expose()),
            (None, _) => request,
        };
        let reply = within(SECONDS, async {
            let response = send(request).await?;
            match (response.status(), engine) {
                (StatusCode::OK, _) => body(response).await,
                (StatusCode::FORBIDDEN, SearchEngine::Searxng) => Err(
                    "SearXNG answered HTTP 403. Add json to search.formats in its settings.yml."
                        .to_owned(),
                ),
                (status, _) => Err(format!("The search engine answered HTTP {status}.")),
            }
        });
        let reply: Value = serde_json::from_slice(&reply.await?).unwrap_or_default();
        // Brave leaves the list out when it is empty.
        if reply.pointer(list).is_none() && reply["type"] != "search" {
            return Err("The reply was not a search engine's.".to_owned());
        }
        let results = reply
            .pointer(list)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(|result| {
                let (url, said) = (Addresses::parse(result["url"].as_str()?)?, |field| {
                    result[field].as_str().unwrap_or_default()
                });
                let title = excerpt(said("title"), 200);
                let text = format!("{title}\nurl: {url}\n{}", excerpt(said(snippet), 600));
                Some((
                    text,
                    Reference::new(ReferenceKind::Page, url, title).snippet(),
                ))
            });
        let (texts, read): (Vec<_>, Vec<_>) = results.take(RESULTS).unzip();
        let text = if texts.is_empty() {
            "Nothing was found.".to_owned()
        } else {
            cut(texts.join("\n\n"))
        };
        Ok(Output { text, read })
    }
}
