//! Helpers that drive missions, and a mock MCP server whose one tool appends a line to a log.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{MockSite, Reply, Server, eventually, merge, string};

pub struct MockLogServer {
    written: Arc<Mutex<Vec<String>>>,
    _site: MockSite,
}

/// Returns a mission's plan with these parts.
pub fn plan_reply(parts: &[&str]) -> Reply {
    Reply::answer(&json!({"parts": parts}).to_string())
}

impl Reply {
    /// Calls the tool that appends this line to the log. The mock never answers the line `hang`.
    pub fn append_to_log(line: &str) -> Self {
        Self::tool_calls(&[("log__append", json!({"line": line}))])
    }

    pub fn passes_review() -> Self {
        Self::answer(r#"{"findings": []}"#)
    }
}

impl MockLogServer {
    pub fn written(&self) -> Vec<String> {
        self.written.lock().clone()
    }
}

impl Server {
    pub async fn add_log_server(&self) -> MockLogServer {
        let written = Arc::default();
        let site = MockSite::start(
            Router::new()
                .route("/mcp", post(serve_mcp))
                .with_state(Arc::clone(&written)),
        )
        .await;
        self.post(
            "mcp-servers",
            json!({"name": "log", "url": format!("{}/mcp", site.url), "timeout_seconds": 600}),
        )
        .await
        .assert_ok();
        MockLogServer {
            written,
            _site: site,
        }
    }

    /// Starts a mission, and returns its endpoint.
    pub async fn start_mission(&self, fields: Value) -> String {
        let new = merge(json!({"agent": "General", "goal": "Tidy the log"}), fields);
        format!(
            "missions/{}",
            string(&self.post("missions", new).await.assert_ok()["id"])
        )
    }

    /// Waits until a mission has stopped running, and returns it. A waiting mission counts only
    /// while one of its approvals is unanswered.
    pub async fn wait_for_mission(&self, mission: &str) -> Value {
        let has_stopped = |mission: &Value| match string(&mission["status"]) {
            "running" => false,
            "waiting" => mission["approvals"]
                .as_array()
                .unwrap()
                .iter()
                .any(|one| one["status"] == "waiting"),
            _ => true,
        };
        eventually(async || Some(self.get(mission).await).filter(has_stopped)).await
    }

    pub async fn mission_action(&self, mission: &str, action: &str) -> super::Response {
        self.post(&format!("{mission}/{action}"), json!({})).await
    }

    /// Answers the approval that the mission waits for, and returns the approval as it was before.
    pub async fn answer_approval(&self, mission: &str, answer: Value) -> Value {
        let mission = self.wait_for_mission(mission).await;
        assert_eq!(mission["status"], "waiting", "{mission}");
        let asked = mission["approvals"].as_array().unwrap().last().unwrap();
        self.put(&format!("approvals/{}", asked["id"]), answer)
            .await
            .assert_ok();
        asked.clone()
    }
}

async fn serve_mcp(
    State(written): State<Arc<Mutex<Vec<String>>>>,
    Json(request): Json<Value>,
) -> Response {
    let result = match string(&request["method"]) {
        "initialize" => {
            json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "log", "version": "1"},
            })
        }
        "tools/list" => json!({"tools": [{"name": "append", "inputSchema": {"type": "object"}}]}),
        "tools/call" => {
            let line = string(&request["params"]["arguments"]["line"]);
            written.lock().push(line.to_owned());
            if line == "hang" {
                std::future::pending::<()>().await;
            }
            json!({"content": [{"type": "text", "text": format!("Wrote {line}")}]})
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}
