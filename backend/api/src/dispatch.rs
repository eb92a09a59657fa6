//! Defines dispatch, which is how Waypost chooses the agent for a message.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;

/// As a chat's agent, this name asks Waypost to choose the agent. No agent can have this name.
pub const AUTO: &str = "auto";

/// The agent that was chosen for a message, and how it was chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Dispatch {
    pub agent: String,
    pub method: DispatchMethod,
    /// A sentence that explains the choice to a person.
    pub reason: String,
}

words! {
    /// The way in which the agent was chosen. `only` means that there was one candidate. `examples`
    /// means that the message resembled the agent's examples. `model` and `decision` mean that a
    /// chat model or the decision model chose. `fallback` means that nothing settled it.
    /// `corrected` occurs only on a turn, and means that the person chose.
    DispatchMethod {
        Only = "only",
        Examples = "examples",
        Model = "model",
        Decision = "decision",
        Fallback = "fallback",
        Corrected = "corrected",
    }
}

/// A message to try the choice of agent on. No agent answers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct TrialMessage {
    pub text: String,
}

/// A message for which a member corrected the choice of agent. It counts as an example for that
/// member only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Correction {
    pub id: Uuid,
    pub agent: String,
    pub text: String,
    pub created_at: DateTime<Utc>,
}
