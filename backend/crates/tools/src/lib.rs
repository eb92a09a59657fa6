//! The tools that a model may call. Outside a mission none changes anything. Each returns raw text: the prompt fences it.

mod approvals;
mod checks;
mod definitions;
mod mcp;
mod notes;
mod settings;
pub mod skills;
mod status;
mod toolbox;
mod web;

use std::sync::Arc;

use reqwest::{Client, RequestBuilder, Response};
use sqlx::PgPool;
use waypost_api::{Reading, Reference};
use waypost_core::config::Config;
use waypost_core::field::excerpt;
use waypost_decisions::Decisions;
use waypost_knowledge::Knowledge;
use waypost_store::secrets::{Secret, Secrets};

pub use self::approvals::{
    MissionStage, approvals_of, denials_of, doubt_unsent_approvals, untold_approvals,
    withdraw_approvals,
};
pub use self::mcp::{McpChange, Sandbox, ToolNames};
pub use self::toolbox::{Toolbox, Wanted};
pub use self::web::Addresses;

/// Of one result. With the default cap, a message's results stay under 25,000 tokens.
const MAX_RESULT_BYTES: usize = 16_000;
const MAX_REPLY_BYTES: usize = 8 << 20;
const USER_AGENT: &str = concat!("waypost/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Tools {
    pool: PgPool,
    secrets: Secrets,
    knowledge: Knowledge,
    decisions: Decisions,
    /// For addresses that an admin has given.
    http: Client,
    links: Arc<mcp::Links>,
    sandbox: Arc<Sandbox>,
    /// In an eval, what `status` gives. There is then no web.
    staged_readings: Option<Arc<[Reading]>>,
}

/// What a tool gives. An error is a sentence that the model can act on.
type Outcome = Result<Output, String>;

#[derive(Default)]
struct Output {
    text: String,
    read: Vec<Reference>,
}

impl Tools {
    pub async fn open(
        pool: PgPool,
        secrets: Secrets,
        knowledge: Knowledge,
        decisions: Decisions,
        config: &Config,
    ) -> anyhow::Result<Self> {
        let http = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        let sandbox = Arc::new(Sandbox::new(config));
        let tools = Self {
            pool,
            secrets,
            knowledge,
            decisions,
            http,
            links: Arc::default(),
            sandbox,
            staged_readings: None,
        };
        tools.reload().await?;
        Ok(tools)
    }

    /// The same tools over an eval's fixtures, with no way to any real source, check, page or MCP server.
    pub fn staged(&self, knowledge: Knowledge, readings: Vec<Reading>) -> Self {
        Self {
            knowledge,
            links: Arc::default(),
            staged_readings: Some(readings.into()),
            ..self.clone()
        }
    }

    async fn key(&self, reference: Option<&String>) -> Result<Option<Secret>, String> {
        match reference {
            Some(reference) => self.secrets.resolve(reference).await.map(Some),
            None => Ok(None),
        }
    }
}

/// The part of a long text that begins at `offset`, with a note on how to read on.
fn window(text: &str, offset: usize) -> Result<String, String> {
    if offset > 0 && offset >= text.len() {
        return Err(format!(
            "The offset is past the end, which is at {}.",
            text.len()
        ));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + MAX_RESULT_BYTES);
    if end == text.len() {
        return Ok(text[start..].to_owned());
    }
    let end = text[start..end]
        .rfind('\n')
        .filter(|at| *at > MAX_RESULT_BYTES / 2)
        .map_or(end, |at| start + at + 1);
    let note = format!(
        "[Cut at {end} of {} bytes. To read on, call again with offset {end}.]",
        text.len()
    );
    Ok(format!("{}\n\n{note}", &text[start..end]))
}

/// For a tool that takes no offset.
fn cut(mut text: String) -> String {
    let size = text.len();
    if size > MAX_RESULT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
        text += &format!(
            "\n\n[Cut at {} of {size} bytes. To read on, ask for a smaller part.]",
            text.len()
        );
    }
    text
}

async fn send(request: RequestBuilder) -> Result<Response, String> {
    request.send().await.map_err(unreachable)
}

async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(format!(
                "The reply is larger than {} MiB.",
                MAX_REPLY_BYTES >> 20
            ));
        }
    }
    Ok(body)
}

fn unreachable(error: reqwest::Error) -> String {
    format!(
        "It could not be reached: {}.",
        root_cause(&error.without_url())
    )
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error
        .source()
        .map_or_else(|| excerpt(&error.to_string(), 300), root_cause)
}

async fn within<T>(
    seconds: u64,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let done = tokio::time::timeout(std::time::Duration::from_secs(seconds), work).await;
    done.unwrap_or_else(|_| Err(format!("No answer came within {seconds} s.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_the_notes_reads_a_long_text_whole() {
        let (text, mut read) = ("🦉 ".repeat(9000) + &"line\n".repeat(5000), String::new());
        loop {
            let part = window(&text, read.len()).unwrap();
            let Some((part, note)) = part.split_once("\n\n[Cut") else {
                break read += &part;
            };
            read += part;
            assert!(
                note.ends_with(&format!("offset {}.]", read.len())),
                "{note}"
            );
        }
        assert_eq!(read, text);
        assert!(window(&text, usize::MAX).is_err());
    }
}
