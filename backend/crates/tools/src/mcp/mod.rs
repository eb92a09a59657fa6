//! MCP servers as a source of tools. A [`Remote`] may write unless an admin has marked it read-only.

mod client;
mod link;
mod names;
mod sandbox;
mod servers;

use std::sync::Arc;

use serde_json::{Map, Value};
use waypost_api::{McpTool, Reference, ReferenceKind};
use waypost_core::prompt::Tool;

pub use self::client::Failure;
use self::link::Link;
pub use self::link::Links;
pub use self::names::ToolNames;
pub use self::sandbox::Sandbox;
pub use self::servers::McpChange;
use super::{Outcome, Output, cut};

pub struct Remote {
    /// `SERVER__TOOL`, in the characters that every provider takes.
    pub name: String,
    pub described: McpTool,
    pub writes: bool,
    link: Arc<Link>,
}

impl Remote {
    pub fn is_up(&self) -> bool {
        self.link.client().is_ok()
    }

    pub fn definition(&self) -> Tool {
        let mut parameters = self.described.parameters.clone();
        if let Some(schema) = parameters.as_object_mut() {
            schema.remove("$schema");
            schema
                .entry("properties")
                .or_insert_with(|| Map::new().into());
        }
        Tool {
            name: self.name.clone(),
            description: self.described.description.clone(),
            parameters,
            strict: false,
        }
    }

    pub(super) fn require_up(&self) -> Result<(), String> {
        self.link
            .client()
            .map(drop)
            .map_err(|why| format!("The server of {} is not connected. {why}", self.name))
    }

    pub(super) async fn call(&self, arguments: Map<String, Value>) -> Outcome {
        let text = self.send(arguments).await.map_err(Failure::into_text)?;
        Ok(Output {
            text,
            read: vec![self.reference()],
        })
    }

    pub(super) async fn send(&self, arguments: Map<String, Value>) -> Result<String, Failure> {
        match self.link.call(&self.described.name, arguments).await {
            Err(Failure::Refused(why)) => Err(Failure::Refused(cut(why))),
            other => other.map(cut),
        }
    }

    pub(super) fn reference(&self) -> Reference {
        Reference::new(ReferenceKind::Tool, &self.name, &self.name)
    }
}
