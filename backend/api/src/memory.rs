//! Memories: lasting facts that a person has told an agent.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Fact {
    pub text: String,
    /// More words that bring it to mind.
    #[serde(default)]
    pub topics: String,
    /// Whether it bears on every message, as a name or a preferred style does.
    #[serde(default)]
    pub always: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Memory {
    pub id: Uuid,
    #[serde(flatten)]
    pub fact: Fact,
    pub updated_at: DateTime<Utc>,
}
