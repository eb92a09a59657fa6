//! One connection to one MCP server. The protocol's types stay in this file.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ContentBlock, ResourceContents};
use rmcp::service::{RoleClient, RunningService, ServiceError, ServiceExt};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use waypost_api::{McpSettings, McpTool};
use waypost_core::field::{excerpt, storable, storable_json};
use waypost_store::secrets::{Secret, SecretRef};

use crate::{Tools, root_cause, within};

/// A first `npx` or `uvx` has a package to download.
const START_SECONDS: u64 = 60;
const MAX_TOOLS: usize = 500;
const MAX_DESCRIPTION_BYTES: usize = 4000;
const LAST_WORDS_BYTES: usize = 600;
/// Passed on by ref, these are no secrets, and would be scrubbed out of every path.
const PLAIN_VARIABLES: [&str; 2] = ["env:PATH", "env:HOME"];

pub struct Client {
    service: RunningService<RoleClient, ()>,
    keys: Vec<Secret>,
}

pub enum Failure {
    /// The server answered.
    Refused(String),
    Lost(String),
}

impl Client {
    pub async fn connect(settings: &McpSettings, tools: &Tools) -> Result<Arc<Self>, String> {
        let Tools { secrets, http, .. } = tools;
        let mut keys = Vec::new();
        let connecting = async {
            match (&settings.command, &settings.url) {
                (Some(command), _) => start(command, settings, tools, &mut keys).await,
                (None, url) => {
                    let mut config = StreamableHttpClientTransportConfig::with_uri(
                        url.clone().unwrap_or_default(),
                    );
                    if let Some(reference) = &settings.credential_ref {
                        keys.push(secrets.resolve(reference).await?);
                        config = config.auth_header(keys[0].expose());
                    }
                    let served = ()
                        .serve(StreamableHttpClientTransport::with_client(
                            http.clone(),
                            config,
                        ))
                        .await;
                    served.map_err(|error| match error.is_authorization_required() {
                        true => "The server asks for a valid key.".to_owned(),
                        false => format!("No MCP server answered there: {}.", cause(&error)),
                    })
                }
            }
        };
        match within(START_SECONDS, connecting).await {
            Ok(service) => Ok(Arc::new(Self { service, keys })),
            Err(why) => Err(scrub(&keys, why)),
        }
    }

    pub async fn tools(&self) -> Result<Vec<McpTool>, String> {
        let listing = async {
            self.service
                .list_all_tools()
                .await
                .map_err(|error| self.failure(&error).into_text())
        };
        let tools = within(START_SECONDS, listing).await?;
        if tools.len() > MAX_TOOLS {
            return Err(format!("The server has more than {MAX_TOOLS} tools."));
        }
        let tools = tools.into_iter().map(|tool| {
            let description = scrub(
                &self.keys,
                tool.description.unwrap_or_default().into_owned(),
            );
            McpTool {
                name: storable(&tool.name),
                description: storable(
                    &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)],
                ),
                parameters: storable_json(Value::Object((*tool.input_schema).clone())),
                read_only_hint: tool.annotations.and_then(|hints| hints.read_only_hint)
                    == Some(true),
            }
        });
        Ok(tools.collect())
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, Failure> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = self
            .service
            .call_tool(request)
            .await
            .map_err(|error| self.failure(&error))?;
        let texts = result.content.into_iter().map(|block| match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { text, .. } => text,
                _ => "[A file that is not text.]".to_owned(),
            },
            _ => "[An image or a sound, which cannot be shown.]".to_owned(),
        });
        let text = match (
            texts.collect::<Vec<_>>().join("\n"),
            result.structured_content,
        ) {
            (none, Some(structured)) if none.is_empty() => structured.to_string(),
            (text, _) => text,
        };
        let text = scrub(&self.keys, text);
        if result.is_error == Some(true) {
            Err(Failure::Refused(text))
        } else {
            Ok(text)
        }
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Ends its program too.
    pub fn close(&self) {
        self.service.cancellation_token().cancel();
    }

    fn failure(&self, error: &ServiceError) -> Failure {
        match error {
            ServiceError::McpError(said) => {
                Failure::Refused(scrub(&self.keys, said.message.to_string()))
            }
            _ => Failure::Lost(scrub(
                &self.keys,
                format!("The MCP server did not answer: {}.", cause(error)),
            )),
        }
    }
}

impl Failure {
    pub fn into_text(self) -> String {
        let (Self::Refused(text) | Self::Lost(text)) = self;
        text
    }
}

async fn start(
    program: &str,
    settings: &McpSettings,
    tools: &Tools,
    keys: &mut Vec<Secret>,
) -> Result<RunningService<RoleClient, ()>, String> {
    let path = locate(program, settings)?;
    let mut command = Command::new(&path);
    if settings.sandbox {
        match tools.sandbox.command(&settings.name, &path).await {
            Ok(sandboxed) => command = sandboxed,
            Err(why) => tracing::warn!(
                server = settings.name,
                "this MCP server can read Waypost's data. {why}"
            ),
        }
    }
    command.args(&settings.args).env_clear().kill_on_drop(true);
    for (name, value) in &settings.env {
        if SecretRef::is_meant_by(value) {
            let key = tools.secrets.resolve(value).await?;
            command.env(name, key.expose());
            keys.extend(Some(key).filter(|_| !PLAIN_VARIABLES.contains(&value.as_str())));
        } else {
            command.env(name, value);
        }
    }
    let started = TokioChildProcess::builder(command)
        .stderr(Stdio::piped())
        .process_tree_cleanup(true)
        .spawn();
    let (child, errors) =
        started.map_err(|error| format!("“{program}” did not start: {error}."))?;
    let last_words = tokio::spawn(last_words(errors));
    match ().serve(child).await {
        Ok(service) => Ok(service),
        Err(_) => {
            let said = tokio::time::timeout(Duration::from_secs(1), last_words).await;
            let said = scrub(keys, said.ok().and_then(Result::ok).unwrap_or_default());
            let said = if said.trim().is_empty() {
                said
            } else {
                format!(" It said: {}", excerpt(&said, LAST_WORDS_BYTES))
            };
            Err(format!(
                "“{program}” did not answer as an MCP server.{said}"
            ))
        }
    }
}

/// In Waypost's own `PATH`, unless the program is given one. It does not inherit that.
fn locate(program: &str, settings: &McpSettings) -> Result<PathBuf, String> {
    if program.contains(' ') && !Path::new(program).exists() {
        return Err(format!(
            "The server has no program “{program}”. Give the program alone, and its arguments apart."
        ));
    } else if program.contains('/') || settings.env.contains_key("PATH") {
        return Ok(program.into());
    }
    waypost_core::config::find_program(program)
        .ok_or_else(|| format!("The server has no program “{program}”."))
}

/// Reads to the end, so that the program never blocks on a full pipe.
async fn last_words(errors: Option<ChildStderr>) -> String {
    let (mut last, mut buffer) = (VecDeque::new(), [0; 4096]);
    if let Some(mut errors) = errors {
        while let Ok(count @ 1..) = errors.read(&mut buffer).await {
            last.extend(&buffer[..count]);
            last.drain(..last.len().saturating_sub(LAST_WORDS_BYTES));
        }
    }
    String::from_utf8_lossy(last.make_contiguous()).into_owned()
}

/// Without the name of the transport's type, which the library puts first.
fn cause(error: &dyn std::error::Error) -> String {
    let said = root_cause(error);
    said.rsplit_once("] error: ")
        .map_or(&said[..], |(_, cause)| cause)
        .to_owned()
}

fn scrub(keys: &[Secret], text: String) -> String {
    keys.iter().fold(text, |text, key| key.scrub(&text))
}
