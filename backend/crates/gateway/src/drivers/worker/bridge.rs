//! The MCP server that one worker sees. It runs no tool: a call waits here for the result that Waypost's loop supplies.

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

/// Only the proxy knows it.
pub const HOST: &str = "bridge.waypost.internal";
/// The program puts it before each tool's name.
pub const SERVER: &str = "wp";

#[derive(Clone)]
pub struct Bridge(Arc<Shared>);

struct Shared {
    /// Without the sandbox, other programs on the machine can reach the proxy.
    secret: Uuid,
    tools: Vec<Tool>,
    /// Each with its call's id and its tool's name.
    results: Mutex<Vec<(String, String, String)>>,
    supplied: Notify,
    closed: CancellationToken,
}

impl Bridge {
    /// Calls stop waiting when the guard is dropped.
    pub fn new(tools: Vec<Tool>) -> (Self, DropGuard) {
        let (results, supplied, closed) =
            (Mutex::default(), Notify::new(), CancellationToken::new());
        (
            Self(Arc::new(Shared {
                secret: Uuid::now_v7(),
                tools,
                results,
                supplied,
                closed: closed.clone(),
            })),
            closed.drop_guard(),
        )
    }

    pub fn url(&self) -> String {
        format!("http://{HOST}/{}", self.0.secret)
    }

    pub fn supply(&self, id: String, name: String, text: String) {
        self.0.results.lock().push((id, name, text));
        self.0.supplied.notify_waiters();
    }

    pub async fn answer(&self, request: Request) -> Response {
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

    /// A program that does not say which call this is gets the results of a tool in order.
    fn take(&self, id: Option<&str>, name: &str) -> Option<String> {
        let mut results = self.0.results.lock();
        let at = results
            .iter()
            .position(|(call, tool, _)| tool == name && id.is_none_or(|id| id == call))?;
        Some(results.remove(at).2)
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
        let described = |tool: &Tool| {
            rmcp::model::Tool::new(
                tool.name.clone(),
                tool.description.clone(),
                tool.parameters.as_object().cloned().unwrap_or_default(),
            )
        };
        Ok(ListToolsResult::with_all_items(
            self.0.tools.iter().map(described).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let id = context
            .meta
            .get("claudecode/toolUseId")
            .and_then(|id| id.as_str());
        while self.0.tools.iter().any(|tool| tool.name == call.name) {
            let supplied = self.0.supplied.notified();
            if let Some(text) = self.take(id, &call.name) {
                return Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into());
            } else if self.0.closed.run_until_cancelled(supplied).await.is_none() {
                break;
            }
        }
        Err(ErrorData::invalid_params("No such call was granted.", None))
    }
}
