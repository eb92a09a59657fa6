//! Dispatch: how Waypost chose the agent for a message, and what it learns that from.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;

/// In a chat, asks Waypost to choose the agent. No agent can have this name.
pub const AUTO: &str = "auto";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Dispatch {
    pub agent: String,
    pub method: DispatchMethod,
    /// For a person to read.
    pub reason: String,
}

words! {
    DispatchMethod {
        Only = "only",
        Examples = "examples",
        Model = "model",
        Decision = "decision",
        Fallback = "fallback",
        /// Only of a turn: the person chose.
        Corrected = "corrected",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct TrialMessage {
    pub text: String,
}

/// An example that counts for one member alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Correction {
    pub id: Uuid,
    pub agent: String,
    pub text: String,
    pub created_at: DateTime<Utc>,
}
