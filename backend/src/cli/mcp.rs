//! `waypost mcp`: MCP over standard input and output. Each message is passed to the server's `/mcp`, so the two
//! transports cannot differ.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::task::TaskTracker;
use waypost_server::mcp::ON_UNAVAILABLE;

use super::client::{Client, Server};
use super::terminal::print;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

struct Bridge {
    client: Client,
    /// What `initialize` agreed on. Later revisions name theirs in each message.
    version: Mutex<Value>,
}

/// Ends when its input does, and every request has its reply.
pub async fn run(server: Server) -> Result<()> {
    let (bridge, requests) = (
        Arc::new(Bridge {
            client: server.connect()?,
            version: Mutex::default(),
        }),
        TaskTracker::new(),
    );
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        match serde_json::from_slice(&line) {
            Ok(message) => drop(requests.spawn(bridge.clone().pass_on(message))),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) => say(&failure(
                &Value::Null,
                -32700,
                &format!("The line is not JSON: {error}."),
            ))?,
        }
    }
    requests.close();
    requests.wait().await;
    Ok(())
}

impl Bridge {
    /// The server keeps no session, so a notification has nothing to tell it.
    async fn pass_on(self: Arc<Self>, message: Value) -> Result<()> {
        let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
            return Ok(());
        };
        let version = message["params"]["_meta"]
            .get(VERSION_KEY)
            .cloned()
            .unwrap_or_else(|| self.version.lock().clone());
        let headers = [
            ("mcp-protocol-version", &version),
            ("mcp-method", &message["method"]),
            ("mcp-name", &message["params"]["name"]),
        ];
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_str()?)));
        let reply = match self.client.mcp(headers, &message).await {
            Ok(reply) => reply,
            Err(error) if method == "tools/call" => {
                let content = json!([{"type": "text", "text": format!("Waypost is unavailable. {error} {ON_UNAVAILABLE}")}]);
                json!({"jsonrpc": "2.0", "id": id, "result": {"resultType": "complete", "isError": true, "content": content}})
            }
            Err(error) => failure(id, -32603, &error.to_string()),
        };
        if method == "initialize" {
            *self.version.lock() = reply["result"]["protocolVersion"].clone();
        }
        say(&reply)
    }
}

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn say(message: &Value) -> Result<()> {
    print(&format!("{message}\n"))
}
