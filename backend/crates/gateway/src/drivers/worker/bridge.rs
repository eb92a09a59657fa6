//! Serves MCP to one worker. The bridge runs no tool: a call waits here for the result that
//! Waypost's own loop supplies.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler};
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;
use waypost_core::prompt::Tool;

/// This host exists only inside the worker's proxy.
pub const HOST: &str = "bridge.waypost.internal";
/// Claude Code puts the server's name before each tool's name.
pub const SERVER_NAME: &str = "wp";

#[derive(Clone)]
pub struct Bridge(Arc<Shared>);

struct Shared {
    /// The URL holds this, because without the sandbox other programs can reach the proxy.
    secret: Uuid,
    tools: Vec<Tool>,
    results: Mutex<Vec<CallResult>>,
    supplied: Notify,
    closed: CancellationToken,
}

pub struct CallResult {
    pub call_id: String,
    pub tool: String,
    pub text: String,
}

impl Bridge {
    /// Calls stop waiting when the returned guard is dropped.
    pub fn new(tools: Vec<Tool>) -> (Self, DropGuard) {
        let closed = CancellationToken::new();
        let shared = Shared {
            secret: Uuid::now_v7(),
            tools,
            results: Mutex::default(),
            supplied: Notify::new(),
            closed: closed.clone(),
        };
        (Self(Arc::new(shared)), closed.drop_guard())
    }

    pub fn url(&self) -> String {
        format!("http://{HOST}/{}", self.0.secret)
    }

    pub fn supply(&self, result: CallResult) {
        self.0.results.lock().push(result);
        self.0.supplied.notify_waiters();
    }

    pub async fn handle(&self, request: Request) -> Response {
        if request.uri().to_string() != self.url() {
            return StatusCode::NOT_FOUND.into_response();
        }
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts();
        let bridge = self.clone();
        let service = StreamableHttpService::<_, NeverSessionManager>::new(
            move || Ok(bridge.clone()),
            Arc::default(),
            config,
        );
        service.handle(request).await.map(Body::new)
    }

    /// If Claude Code does not say which call it means, it gets the tool's results in order.
    fn take_result(&self, call_id: Option<&str>, tool: &str) -> Option<String> {
        let is_for_call = |result: &CallResult| {
            result.tool == tool && call_id.is_none_or(|id| id == result.call_id)
        };
        let mut results = self.0.results.lock();
        let index = results.iter().position(is_for_call)?;
        Some(results.remove(index).text)
    }
}

impl ServerHandler for Bridge {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools.iter().map(to_mcp_tool).collect();
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let not_granted = || ErrorData::invalid_params("No such call was granted.", None);
        if !self.0.tools.iter().any(|tool| tool.name == call.name) {
            return Err(not_granted());
        }
        let call_id = context
            .meta
            .get("claudecode/toolUseId")
            .and_then(|id| id.as_str());
        loop {
            // The wait is registered before the look, so that no result can slip in between.
            let supplied = self.0.supplied.notified();
            if let Some(text) = self.take_result(call_id, &call.name) {
                return Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into());
            }
            if self.0.closed.run_until_cancelled(supplied).await.is_none() {
                return Err(not_granted());
            }
        }
    }
}

fn to_mcp_tool(tool: &Tool) -> rmcp::model::Tool {
    let schema = tool.parameters.as_object().cloned().unwrap_or_default();
    rmcp::model::Tool::new(tool.name.clone(), tool.description.clone(), schema)
}
