//! API keys.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{MonthlySpend, Usd};

words! {
    /// What a key may do. `chat` includes `gateway`, and `admin` includes all the others.
    Scope {
        Gateway = "gateway",
        Chat = "chat",
        Decide = "decide",
        Search = "search",
        Metrics = "metrics",
        Admin = "admin",
    }
}

impl Scope {
    /// Whether a caller who holds this scope may do what `other` allows.
    pub fn includes(self, other: Self) -> bool {
        match self {
            Self::Admin => true,
            Self::Chat => matches!(other, Self::Chat | Self::Gateway),
            _ => self == other,
        }
    }
}

fn default_scopes() -> Vec<Scope> {
    vec![Scope::Gateway]
}

/// What its owner chooses about a key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct KeySettings {
    pub name: String,
    /// `["gateway"]` if left out.
    #[serde(default = "default_scopes")]
    pub scopes: Vec<Scope>,
    /// Once the key has spent this much in a UTC month, it reaches no provider.
    pub cap_usd: Option<Usd>,
    /// Null is no limit.
    pub requests_per_minute: Option<i32>,
    /// Whether the prompts and answers of its calls under `/v1` are kept with their runs.
    #[serde(default)]
    pub store_content: bool,
}

/// The one reply that holds the key itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct CreatedKey {
    pub id: Uuid,
    pub key: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Key {
    pub id: Uuid,
    #[serde(flatten)]
    pub settings: KeySettings,
    pub owner_id: Uuid,
    pub owner: String,
    pub created_at: DateTime<Utc>,
    /// To the minute.
    pub last_used_at: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub month: MonthlySpend,
}
