//! Reads and writes the `mcp_servers` table.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{McpServer, McpSettings, McpTool};
use waypost_core::error::{Error, OnConstraint, Result};

/// Returns every saved server. The table knows nothing of connections, so none is `connected`.
pub(crate) async fn read_servers(connection: &mut PgConnection) -> sqlx::Result<Vec<McpServer>> {
    sqlx::query!(
        r#"SELECT settings AS "settings: Json<McpSettings>", tools AS "tools: Json<Vec<McpTool>>"
           FROM mcp_servers ORDER BY lower(name)"#
    )
    .map(|row| McpServer {
        settings: row.settings.0,
        tools: row.tools.0,
        connected: false,
        error: None,
    })
    .fetch_all(connection)
    .await
}

pub(crate) fn find_server(servers: Vec<McpServer>, name: &str) -> Result<McpServer> {
    servers
        .into_iter()
        .find(|server| server.settings.name == name)
        .ok_or_else(|| Error::not_found("MCP server", name))
}

pub(crate) async fn insert_server(
    tx: &mut PgConnection,
    settings: &McpSettings,
    tools: &[McpTool],
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO mcp_servers (name, settings, tools) VALUES ($1, $2, $3)",
        settings.name,
        Json(settings) as _,
        Json(tools) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("MCP server", &settings.name)))?;
    Ok(())
}

/// Deletes a server, and returns it.
pub(crate) async fn remove_server(tx: &mut PgConnection, name: &str) -> Result<McpServer> {
    let saved = find_server(read_servers(tx).await?, name)?;
    sqlx::query!("DELETE FROM mcp_servers WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}
