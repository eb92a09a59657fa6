//! Routes: named chains of provider and model entries.

use serde::{Deserialize, Serialize};

use crate::ModelKind;
use crate::word::words;

pub const DEFAULT_ROUTE: &str = "default";
pub const SUMMARIZE_ROUTE: &str = "summarize";
pub const EMBEDDING_ROUTE: &str = "embedding";
pub const CLASSIFY_ROUTE: &str = "classify";
pub const DECIDE_ROUTE: &str = "decide";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Route {
    /// In a request, the name in the path counts.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub strategy: Strategy,
    pub chain: Vec<Entry>,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// How many more tries follow when the chain has run out on a passing fault.
    #[serde(default = "one")]
    pub retries: i32,
    /// Read-only: whether Waypost itself relies on the route, so that it cannot be deleted.
    #[serde(default)]
    pub system: bool,
    /// Read-only: the kind of model that it holds.
    #[serde(default)]
    pub kind: ModelKind,
    /// Read-only: the agents that use it.
    #[serde(default)]
    pub used_by: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Entry {
    pub provider: String,
    pub model: String,
}

words! {
    #[derive(Default)]
    Strategy {
        #[default]
        Ordered = "ordered",
        Auto = "auto",
        Price = "price",
        Latency = "latency",
    }
}

impl Route {
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            strategy: Strategy::default(),
            chain: Vec::new(),
            enabled: true,
            retries: one(),
            system: false,
            kind: ModelKind::default(),
            used_by: Vec::new(),
        }
    }

    /// Says what stops working once the route has no model left.
    pub fn warning_if_emptied(&self) -> String {
        let mut sentences = vec![format!(
            "The route “{}” will have no model, so every request to it will fail.",
            self.name
        )];
        let loss = match self.name.as_str() {
            SUMMARIZE_ROUTE => Some("Titles, summaries and new memories will stop."),
            EMBEDDING_ROUTE => Some("Search will go by words alone."),
            CLASSIFY_ROUTE => Some("Triage will lose its classifier."),
            DECIDE_ROUTE => Some("Decisions will be unavailable."),
            _ => None,
        };
        sentences.extend(loss.map(str::to_owned));
        if !self.used_by.is_empty() {
            sentences.push(format!("These agents use it: {}.", self.used_by.join(", ")));
        }
        sentences.join(" ")
    }
}

/// The kind of model that a system route is for; `None` for any other route.
pub fn system_route_kind(name: &str) -> Option<ModelKind> {
    match name {
        DEFAULT_ROUTE | SUMMARIZE_ROUTE | CLASSIFY_ROUTE => Some(ModelKind::Chat),
        EMBEDDING_ROUTE => Some(ModelKind::Embedding),
        DECIDE_ROUTE => Some(ModelKind::Decision),
        _ => None,
    }
}

fn one() -> i32 {
    1
}
