//! Missions, and an MCP server whose one tool counts its calls.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Reply, Server, Site, eventually, string, with};

pub struct Counter {
    written: Arc<Mutex<Vec<String>>>,
    _site: Site,
}

pub fn plans(parts: &[&str]) -> Reply {
    Reply::says(&json!({"parts": parts}).to_string())
}

impl Reply {
    /// The counter never answers the line `hang`.
    pub fn writes(line: &str) -> Self {
        Self::calls(&[("log__append", json!({"line": line}))])
    }

    pub fn passes_review() -> Self {
        Self::says(r#"{"findings": []}"#)
    }
}

impl Counter {
    pub fn written(&self) -> Vec<String> {
        self.written.lock().clone()
    }
}

impl Server {
    pub async fn add_counter(&self) -> Counter {
        let written = Arc::default();
        let site = Site::start(
            Router::new()
                .route("/mcp", post(count))
                .with_state(Arc::clone(&written)),
        )
        .await;
        self.post(
            "mcp-servers",
            json!({"name": "log", "url": format!("{}/mcp", site.url), "timeout_seconds": 600}),
        )
        .await
        .ok();
        Counter {
            written,
            _site: site,
        }
    }

    /// Gives its endpoint.
    pub async fn begin(&self, fields: Value) -> String {
        let new = with(json!({"agent": "General", "goal": "Tidy the log"}), fields);
        format!(
            "missions/{}",
            string(&self.post("missions", new).await.ok()["id"])
        )
    }

    /// Once it is no longer running, nor waiting for nothing.
    pub async fn rested(&self, mission: &str) -> Value {
        let rests = |mission: &Value| match string(&mission["status"]) {
            "running" => false,
            "waiting" => mission["approvals"]
                .as_array()
                .unwrap()
                .iter()
                .any(|one| one["status"] == "waiting"),
            _ => true,
        };
        eventually(async || Some(self.get(mission).await).filter(rests)).await
    }

    pub async fn act(&self, mission: &str, action: &str) -> super::Response {
        self.post(&format!("{mission}/{action}"), json!({})).await
    }

    /// Answers what the mission waits for, and gives that as it was asked.
    pub async fn answer(&self, mission: &str, answer: Value) -> Value {
        let mission = self.rested(mission).await;
        assert_eq!(mission["status"], "waiting", "{mission}");
        let asked = mission["approvals"].as_array().unwrap().last().unwrap();
        self.put(&format!("approvals/{}", asked["id"]), answer)
            .await
            .ok();
        asked.clone()
    }
}

async fn count(
    State(written): State<Arc<Mutex<Vec<String>>>>,
    Json(request): Json<Value>,
) -> Response {
    let result = match string(&request["method"]) {
        "initialize" => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "log", "version": "1"}})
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
