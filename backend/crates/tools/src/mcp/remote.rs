//! One tool of an MCP server, in the form in which a toolbox offers and calls it.

use std::sync::Arc;

use serde_json::{Map, Value};
use waypost_api::{McpTool, Reference, ReferenceKind};
use waypost_core::prompt::Tool;

use super::client::CallError;
use super::link::Link;
use crate::output::{self, ToolOutcome, ToolOutput};

/// What a tool may do. A tool is assumed to write unless an admin has marked it as read-only.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Write,
}

pub(crate) struct RemoteTool {
    /// Models know the tool by this name, which has the form `SERVER__TOOL`.
    pub name: String,
    /// This is how the server described the tool when an admin last saved it.
    pub saved: McpTool,
    pub access: Access,
    pub(super) link: Arc<Link>,
}

impl RemoteTool {
    pub fn writes(&self) -> bool {
        self.access == Access::Write
    }

    pub fn is_connected(&self) -> bool {
        self.link.client().is_ok()
    }

    pub fn require_connected(&self) -> Result<(), String> {
        match self.link.client() {
            Ok(_) => Ok(()),
            Err(error) => Err(format!(
                "The server of {} is not connected. {error}",
                self.name
            )),
        }
    }

    pub fn definition(&self) -> Tool {
        let mut parameters = self.saved.parameters.clone();
        if let Some(schema) = parameters.as_object_mut() {
            schema.remove("$schema");
            schema
                .entry("properties")
                .or_insert_with(|| Map::new().into());
        }
        Tool {
            name: self.name.clone(),
            description: self.saved.description.clone(),
            parameters,
            strict: false,
        }
    }

    /// Calls a read-only tool, for which it does not matter whether a failed call ran.
    pub async fn call(&self, arguments: Map<String, Value>) -> ToolOutcome {
        let text = self.send(arguments).await.map_err(CallError::into_text)?;
        Ok(ToolOutput {
            text,
            references: vec![self.reference()],
        })
    }

    /// Sends a call, and cuts whatever the server answers to the size of one result.
    pub async fn send(&self, arguments: Map<String, Value>) -> Result<String, CallError> {
        match self.link.call(&self.saved.name, arguments).await {
            Ok(text) => Ok(output::truncate(text)),
            Err(CallError::Refused(text)) => Err(CallError::Refused(output::truncate(text))),
            Err(unanswered) => Err(unanswered),
        }
    }

    pub fn reference(&self) -> Reference {
        Reference::new(ReferenceKind::Tool, &self.name, &self.name)
    }
}
