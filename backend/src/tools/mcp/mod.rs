//! MCP servers as a source of tools. Only those that an admin has marked read-only become a [`Remote`].

mod client;
mod link;
mod servers;

use std::sync::Arc;

use serde_json::{Map, Value};
use waypost_api::{McpTool, Reference, ReferenceKind};

use self::link::Link;
pub use self::link::Links;
use super::{Outcome, Output, cut};
use crate::prompt::Tool;

pub struct Remote {
    /// `SERVER__TOOL`, in the characters that every provider takes.
    pub name: String,
    pub described: McpTool,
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
            schema.entry("properties").or_insert_with(|| Map::new().into());
        }
        Tool { name: self.name.clone(), description: self.described.description.clone(), parameters, strict: false }
    }

    pub(super) async fn call(&self, arguments: Map<String, Value>) -> Outcome {
        let text = self.link.call(&self.described.name, arguments).await.map(cut).map_err(cut)?;
        Ok(Output { text, read: vec![Reference::new(ReferenceKind::Tool, &self.name, &self.name)] })
    }
}

fn offered_name(server: &str, tool: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    format!("{server}__{tool}").chars().map(plain).take(64).collect()
}
