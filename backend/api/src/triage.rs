//! Triage: its set-up, its settings and what it saves.

use serde::{Deserialize, Serialize};

use crate::{Entry, Usd};

pub const MAX_RETENTION_DAYS: u32 = 36_500;

/// The three models of triage.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct TriageModels {
    pub strong: Entry,
    pub cheap: Entry,
    pub classifier: Entry,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Triage {
    /// The default agent, which the set-up changes.
    pub agent: String,
    /// Whether that agent has a simple route, and there is a model to judge its messages.
    pub is_set_up: bool,
    /// The model that it asks first now.
    pub current: Option<Entry>,
    /// By price. Null with fewer than two chat models.
    pub proposal: Option<TriageModels>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct TurnSettings {
    /// How long a classifier's provider may take to show that it is awake.
    pub awake_seconds: f64,
    /// How long it may then take to judge a message.
    pub classify_seconds: f64,
    /// How many earlier turns of an endless chat are context.
    pub endless_turns: u32,
    /// How old they may be.
    pub endless_hours: f64,
    /// Content that is older is removed. Null keeps it for good.
    pub retention_days: Option<u32>,
}

impl Default for TurnSettings {
    fn default() -> Self {
        Self {
            awake_seconds: 2.0,
            classify_seconds: 20.0,
            endless_turns: 10,
            endless_hours: 6.0,
            retention_days: None,
        }
    }
}

/// What a retention period would remove now, for all members together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RetentionPreview {
    /// The chats that would be removed whole.
    pub chats: i64,
    /// The chats that would lose their older messages.
    pub shortened_chats: i64,
    /// The ended missions that would be removed.
    pub missions: i64,
    /// The runs that would be removed, with their receipts and stored calls.
    pub runs: i64,
}

/// An estimate: it supposes that the main route would have used as many tokens as the simple one did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct TriageSaving {
    /// To agents that have a simple route.
    pub messages: i64,
    /// Those that the simple route answered.
    pub simple: i64,
    /// Steps that the sums leave out.
    pub unpriced_steps: i64,
    pub classifier_usd: Usd,
    /// After the classifier's cost, and that of simple answers that failed or were asked for again. It can be negative.
    pub saved_usd: Usd,
}
