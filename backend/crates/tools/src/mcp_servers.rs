//! Adds, changes and deletes MCP servers. Waypost connects to a server before saving it, and saves
//! its tools with it, so a server cannot change what models are told without an admin's consent.

use std::sync::Arc;

use waypost_api::{McpSandbox, McpServer, McpSettings, McpTool};
use waypost_core::error::{Error, Result};
use waypost_store::db::{self, Actor, Change};

use crate::approvals::revoke_approvals;
use crate::mcp::{Client, has_same_connection, server_prefix, store, validate_settings};
use crate::service::Tools;

/// What a request to change a server says besides its new settings.
#[derive(Clone, Copy)]
pub struct McpChange {
    /// If this is set, the tools are read again even if the server is reached as before.
    pub rereads_tools: bool,
    /// This is set if the request itself lists the tools that are read-only.
    pub sets_read_only: bool,
}

impl Tools {
    /// Reports whether this system can run MCP servers in the sandbox.
    pub async fn mcp_sandbox(&self) -> McpSandbox {
        McpSandbox {
            problem: self.sandbox.problem().await,
        }
    }

    /// Returns every saved server, with the present state of its connection.
    pub async fn mcp_servers(&self) -> Result<Vec<McpServer>> {
        let mut servers = store::read_servers(&mut *self.pool.acquire().await?).await?;
        for server in &mut servers {
            server.error = self.mcp_links.connection_error(&server.settings.name);
            server.connected = server.error.is_none();
        }
        Ok(servers)
    }

    pub async fn mcp_server(&self, name: &str) -> Result<McpServer> {
        store::find_server(self.mcp_servers().await?, name)
    }

    /// Connects to a server without saving it, and returns its tools.
    pub async fn validate_mcp_server(&self, settings: McpSettings) -> Result<Vec<McpTool>> {
        let settings = validate_settings(settings)?;
        let (_client, tools) = self.connect_and_list(&settings).await?;
        Ok(tools)
    }

    pub async fn add_mcp_server(&self, actor: &Actor, settings: McpSettings) -> Result<McpServer> {
        let settings = validate_settings(settings)?;
        let (client, tools) = self.connect_and_list(&settings).await?;
        require_read_only_tools_exist(&settings, &tools, &[])?;

        let tx = db::begin_change(&self.pool, actor).await?;
        self.save_server(tx, settings, &tools, Some(client)).await
    }

    /// Changes a server's settings.
    ///
    /// `edit` is called twice: first to get the settings to connect with, and again under the
    /// configuration lock to get those to save. Connecting is too slow to do under that lock.
    ///
    /// A new address or command makes it a different server, so the approvals for its tools are
    /// revoked. Unless the request sets `read_only` itself, a tool also stops being marked as
    /// read-only if the server is a different one, or if the tool's definition has changed and the
    /// admin did not ask for the tools to be read again.
    pub async fn change_mcp_server(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl Fn(&McpSettings) -> Result<McpSettings>,
        change: McpChange,
    ) -> Result<McpServer> {
        let saved = self.mcp_server(name).await?.settings;
        let edited = validate_settings(edit(&saved)?)?;
        if edited.name != name {
            let message = "A server keeps its name, since agents list its tools by it.";
            return Err(Error::invalid("name", message));
        }
        let connected = if change.rereads_tools || !has_same_connection(&saved, &edited) {
            Some(self.connect_and_list(&edited).await?)
        } else {
            None
        };
        let (client, listed_tools) = connected.unzip();

        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = store::remove_server(&mut tx, name).await?;
        let mut settings = validate_settings(edit(&saved.settings)?)?;
        let tools = listed_tools.unwrap_or_else(|| saved.tools.clone());

        let is_same_server = settings.is_same_server(&saved.settings);
        if !is_same_server {
            revoke_approvals(&mut tx, &server_prefix(name)).await?;
        }

        if !change.sets_read_only {
            let was_reviewed = |tool: &McpTool| {
                is_same_server && (change.rereads_tools || saved.tools.contains(tool))
            };
            settings.read_only.retain(|marked| {
                let mut tools = tools.iter();
                tools.any(|tool| tool.name == *marked && was_reviewed(tool))
            });
        }
        require_read_only_tools_exist(&settings, &tools, &saved.settings.read_only)?;
        settings.read_only.retain(|marked| has_tool(&tools, marked));

        self.save_server(tx, settings, &tools, client).await
    }

    /// Deletes a server. Agents that list its tools keep those names, because a list that became
    /// empty would mean every tool. Its approvals are revoked, so that a later server of the same
    /// name does not inherit them.
    pub async fn delete_mcp_server(&self, actor: &Actor, name: &str) -> Result<()> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        store::remove_server(&mut tx, name).await?;
        revoke_approvals(&mut tx, &server_prefix(name)).await?;
        self.commit_and_reload(tx).await
    }

    async fn connect_and_list(
        &self,
        settings: &McpSettings,
    ) -> Result<(Arc<Client>, Vec<McpTool>)> {
        let field = match settings.command {
            Some(_) => "command",
            None => "url",
        };
        let invalid = |message: String| Error::invalid(field, message);

        let connector = self.mcp_connector();
        let client = Client::connect(settings, &connector)
            .await
            .map_err(invalid)?;
        let tools = client.list_tools().await.map_err(invalid)?;
        Ok((client, tools))
    }

    /// Inserts the server and commits. `client` is the connection that validated it, if any.
    async fn save_server(
        &self,
        mut tx: Change,
        settings: McpSettings,
        tools: &[McpTool],
        client: Option<Arc<Client>>,
    ) -> Result<McpServer> {
        let name = settings.name.clone();
        store::insert_server(&mut tx, &settings, tools).await?;
        self.mcp_links.hand_over(settings, client);
        self.commit_and_reload(tx).await?;
        self.mcp_server(&name).await
    }

    async fn commit_and_reload(&self, tx: Change) -> Result<()> {
        let tools = self.clone();
        tx.commit_and(async move { tools.reload().await }).await
    }
}

/// Requires each tool that is marked as read-only to exist, unless it was marked before.
fn require_read_only_tools_exist(
    settings: &McpSettings,
    tools: &[McpTool],
    marked_before: &[String],
) -> Result<()> {
    for name in &settings.read_only {
        if !marked_before.contains(name) && !has_tool(tools, name) {
            return Err(Error::not_found("tool", name).not_found_as_invalid("read_only"));
        }
    }
    Ok(())
}

fn has_tool(tools: &[McpTool], name: &str) -> bool {
    tools.iter().any(|tool| tool.name == name)
}
