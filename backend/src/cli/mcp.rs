//! `waypost mcp` serves MCP over standard input and output. It relays each request to the server's
//! `/mcp`, so the two transports cannot differ.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::task::TaskTracker;
use waypost_endpoints::mcp::ON_UNAVAILABLE;

use super::client::{Client, ServerArgs};
use super::terminal::print_line;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

// JSON-RPC's error codes.
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

struct Relay {
    client: Client,
    /// The protocol version that `initialize` agreed on. In later revisions of MCP, each message
    /// names its own version instead.
    agreed_version: Mutex<Value>,
}

/// Relays requests until standard input ends and every request has its reply.
pub async fn run(server: ServerArgs) -> Result<()> {
    let relay = Arc::new(Relay {
        client: server.client()?,
        agreed_version: Mutex::default(),
    });
    let requests = TaskTracker::new();
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        if line.trim_ascii().is_empty() {
            continue;
        }
        match serde_json::from_slice(&line) {
            Ok(message) => {
                requests.spawn(relay.clone().forward(message));
            }
            Err(error) => {
                let message = format!("The line is not JSON: {error}.");
                print_line(&error_reply(&Value::Null, PARSE_ERROR, &message).to_string())?;
            }
        }
    }
    requests.close();
    requests.wait().await;
    Ok(())
}

impl Relay {
    /// Sends a request to the server, and prints the reply. Notifications are dropped, because the
    /// server keeps no session that they could affect.
    async fn forward(self: Arc<Self>, message: Value) -> Result<()> {
        let Some(id) = message.get("id") else {
            return Ok(());
        };
        let Some(method) = message["method"].as_str() else {
            return Ok(());
        };
        let params = &message["params"];
        let version = match params["_meta"].get(VERSION_KEY) {
            Some(version) => version.clone(),
            None => self.agreed_version.lock().clone(),
        };
        let mut headers = vec![("mcp-method", method)];
        if let Some(version) = version.as_str() {
            headers.push(("mcp-protocol-version", version));
        }
        if let Some(name) = params["name"].as_str() {
            headers.push(("mcp-name", name));
        }

        let reply = match self.client.post_mcp(&headers, &message).await {
            Ok(reply) => reply,
            Err(error) if method == "tools/call" => unavailable_tool_reply(id, &error),
            Err(error) => error_reply(id, INTERNAL_ERROR, &error.to_string()),
        };
        if method == "initialize" {
            *self.agreed_version.lock() = reply["result"]["protocolVersion"].clone();
        }
        print_line(&reply.to_string())
    }
}

/// Reports the failure as the tool's result, so that the calling model reads what to do instead.
fn unavailable_tool_reply(id: &Value, error: &anyhow::Error) -> Value {
    let text = format!("Waypost is unavailable. {error} {ON_UNAVAILABLE}");
    let content = json!([{"type": "text", "text": text}]);
    let result = json!({"resultType": "complete", "isError": true, "content": content});
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn error_reply(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
