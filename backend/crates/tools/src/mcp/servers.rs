//! Adds, changes and deletes MCP servers. One is connected to before it is saved, and its tools are saved with it, so
//! that a server cannot change what models are told without an admin's leave.

use std::sync::Arc;

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{McpSandbox, McpServer, McpSettings, McpTool};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor, Change};
use waypost_store::secrets::SecretRef;

use super::client::Client;
use super::names;
use crate::{Tools, approvals};

/// Leaves room for a tool's own name in the 64 characters that providers allow.
const MAX_NAME_CHARS: usize = 24;
const MAX_ITEMS: usize = 100;
const MAX_CHARS: usize = 4000;
const MAX_SECONDS: u32 = 600;

/// What a request to change a server says beside its new settings.
#[derive(Clone, Copy)]
pub struct McpChange {
    /// Whether to read the tools anew even if the server is reached as before.
    pub rereads_tools: bool,
    /// Whether the request lists the read-only tools itself.
    pub sets_marks: bool,
}

impl Tools {
    pub async fn mcp_sandbox(&self) -> McpSandbox {
        McpSandbox {
            problem: self.sandbox.problem().await,
        }
    }

    pub async fn mcp_servers(&self) -> Result<Vec<McpServer>> {
        let with_state = |server: McpServer| {
            let error = self.links.error(&server.settings.name);
            McpServer {
                connected: error.is_none(),
                error,
                ..server
            }
        };
        Ok(read(&mut *self.pool.acquire().await?)
            .await?
            .into_iter()
            .map(with_state)
            .collect())
    }

    pub async fn mcp_server(&self, name: &str) -> Result<McpServer> {
        named(self.mcp_servers().await?, name)
    }

    pub async fn validate_mcp_server(&self, sent: McpSettings) -> Result<Vec<McpTool>> {
        Ok(self.connect(&checked(sent)?).await?.1)
    }

    pub async fn add_mcp_server(&self, by: &Actor, sent: McpSettings) -> Result<McpServer> {
        let settings = checked(sent)?;
        let (client, tools) = self.connect(&settings).await?;
        require_marked(&settings, &tools, &[])?;
        self.insert(
            db::configure(&self.pool, by).await?,
            settings,
            tools,
            Some(client),
        )
        .await
    }

    /// Connecting is too slow to hold the lock for, so `edit` is applied twice.
    ///
    /// A new address or command is another server, so the marks and approvals that were given to the old one's tools
    /// are taken back. So is the mark of a tool that has changed without anyone asking to see it.
    pub async fn change_mcp_server(
        &self,
        by: &Actor,
        name: &str,
        edit: impl Fn(&McpSettings) -> Result<McpSettings>,
        change: McpChange,
    ) -> Result<McpServer> {
        let saved = self.mcp_server(name).await?.settings;
        let new = checked(edit(&saved)?)?;
        if new.name != name {
            return Err(Error::invalid(
                "name",
                "A server keeps its name, since agents list its tools by it.",
            ));
        }
        let connected = if change.rereads_tools || !is_reached_alike(&saved, &new) {
            Some(self.connect(&new).await?)
        } else {
            None
        };
        let (client, tools) = connected.unzip();

        let mut tx = db::configure(&self.pool, by).await?;
        let saved = take(&mut tx, name).await?;
        let mut settings = checked(edit(&saved.settings)?)?;
        let tools = tools.unwrap_or_else(|| saved.tools.clone());
        let is_same_server = settings.is_same_server(&saved.settings);
        if !is_same_server {
            approvals::revoke_approvals(&mut tx, &names::offered(name, "")).await?;
        }
        if !change.sets_marks {
            let was_seen = |tool: &&McpTool| {
                is_same_server && (change.rereads_tools || saved.tools.contains(tool))
            };
            settings.read_only.retain(|marked| {
                tools
                    .iter()
                    .filter(was_seen)
                    .any(|tool| tool.name == *marked)
            });
        }
        require_marked(&settings, &tools, &saved.settings.read_only)?;
        settings
            .read_only
            .retain(|marked| tools.iter().any(|tool| tool.name == *marked));
        self.insert(tx, settings, tools, client).await
    }

    /// Agents that list its tools keep those names, so that no list becomes empty and so means everything. Its
    /// approvals go, so that a later server of the same name does not inherit them.
    pub async fn delete_mcp_server(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        take(&mut tx, name).await?;
        approvals::revoke_approvals(&mut tx, &names::offered(name, "")).await?;
        self.commit(tx).await
    }

    async fn connect(&self, settings: &McpSettings) -> Result<(Arc<Client>, Vec<McpTool>)> {
        let blame = |why| {
            Error::invalid(
                if settings.command.is_some() {
                    "command"
                } else {
                    "url"
                },
                why,
            )
        };
        let client = Client::connect(settings, self).await.map_err(blame)?;
        let tools = client.tools().await.map_err(blame)?;
        Ok((client, tools))
    }

    async fn insert(
        &self,
        mut tx: Change,
        settings: McpSettings,
        tools: Vec<McpTool>,
        client: Option<Arc<Client>>,
    ) -> Result<McpServer> {
        let name = settings.name.clone();
        sqlx::query!(
            "INSERT INTO mcp_servers VALUES ($1, $2, $3)",
            name,
            Json(&settings) as _,
            Json(tools) as _
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|_| Some(Error::name_taken("MCP server", &name)))?;
        *self.links.validated.lock() = client
            .filter(|_| settings.enabled)
            .map(|client| (settings, client));
        self.commit(tx).await?;
        self.mcp_server(&name).await
    }

    async fn commit(&self, change: Change) -> Result<()> {
        let tools = self.clone();
        change.commit_and(async move { tools.reload().await }).await
    }
}

pub(super) async fn read(connection: &mut PgConnection) -> sqlx::Result<Vec<McpServer>> {
    let rows = sqlx::query!(
        r#"SELECT settings AS "settings: Json<McpSettings>", tools AS "tools: Json<Vec<McpTool>>"
           FROM mcp_servers ORDER BY lower(name)"#
    );
    let servers = rows.map(|row| McpServer {
        settings: row.settings.0,
        tools: row.tools.0,
        connected: false,
        error: None,
    });
    servers.fetch_all(connection).await
}

pub(super) fn is_reached_alike(a: &McpSettings, b: &McpSettings) -> bool {
    a.is_same_server(b)
        && a.env == b.env
        && a.credential_ref == b.credential_ref
        && a.sandbox == b.sandbox
}

fn named(servers: Vec<McpServer>, name: &str) -> Result<McpServer> {
    servers
        .into_iter()
        .find(|server| server.settings.name == name)
        .ok_or_else(|| Error::not_found("MCP server", name))
}

async fn take(tx: &mut PgConnection, name: &str) -> Result<McpServer> {
    let saved = named(read(tx).await?, name)?;
    sqlx::query!("DELETE FROM mcp_servers WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}

fn require_marked(
    settings: &McpSettings,
    tools: &[McpTool],
    marked_before: &[String],
) -> Result<()> {
    let is_known = |name: &&String| {
        marked_before.contains(name) || tools.iter().any(|tool| tool.name == **name)
    };
    settings
        .read_only
        .iter()
        .find(|name| !is_known(name))
        .map_or(Ok(()), |name| {
            Err(Error::not_found("tool", name).blame("read_only"))
        })
}

fn checked(mut sent: McpSettings) -> Result<McpSettings> {
    sent.name = field::name(&sent.name, &["validate"])?;
    if sent.name.len() > MAX_NAME_CHARS
        || !sent
            .name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-')
    {
        let message = format!(
            "The name begins each tool's, so it is at most {MAX_NAME_CHARS} of A to Z, 0 to 9 and -."
        );
        return Err(Error::invalid("name", message));
    }
    let given = |typed: Option<String>| typed.filter(|typed| !typed.trim().is_empty());
    sent.command = given(sent.command)
        .map(|typed| field::text("command", &typed, MAX_CHARS))
        .transpose()?;
    sent.url = given(sent.url)
        .map(|typed| field::web_address("url", &typed))
        .transpose()?
        .map(String::from);
    sent.credential_ref = SecretRef::of_field("credential_ref", sent.credential_ref.as_deref())?;
    let (field, problem) = if sent.command.is_some() == sent.url.is_some() {
        ("command", "Give either a command or a URL.".to_owned())
    } else if sent.url.is_some() && !(sent.args.is_empty() && sent.env.is_empty()) {
        (
            "url",
            "Arguments and variables are for a command, not for a URL.".to_owned(),
        )
    } else if sent.command.is_some() && sent.credential_ref.is_some() {
        (
            "credential_ref",
            "A command gets its key as a variable.".to_owned(),
        )
    } else if sent.args.len().max(sent.env.len()) > MAX_ITEMS {
        (
            "args",
            format!("A command takes at most {MAX_ITEMS} arguments, and as many variables."),
        )
    } else if sent
        .timeout_seconds
        .is_some_and(|seconds| !(1..=MAX_SECONDS).contains(&seconds))
    {
        (
            "timeout_seconds",
            format!("A call may take 1 to {MAX_SECONDS} seconds."),
        )
    } else {
        sent.args = sent
            .args
            .iter()
            .map(|arg| field::text("args", arg, MAX_CHARS))
            .collect::<Result<_>>()?;
        sent.env = sent
            .env
            .iter()
            .map(|(name, value)| variable(name, value))
            .collect::<Result<_>>()?;
        return Ok(sent);
    };
    Err(Error::invalid(field, problem))
}

fn variable(name: &str, value: &str) -> Result<(String, String)> {
    let name = field::text("env", name, 200)?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(Error::invalid(
            "env",
            "A variable's name is made of letters, digits and _.",
        ));
    }
    let reference = SecretRef::of_field(
        "env",
        Some(value).filter(|value| SecretRef::is_meant_by(value)),
    )?;
    Ok((
        name,
        reference.map_or_else(|| field::text("env", value, MAX_CHARS), Ok)?,
    ))
}
