//! Defines memories, which are lasting facts that a member has told an agent.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The content of a memory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Fact {
    pub text: String,
    /// Extra words that help to find the memory when a message is about them.
    #[serde(default)]
    pub topics: String,
    /// Whether the memory is recalled for every message, as a name or a preferred style should be.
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
