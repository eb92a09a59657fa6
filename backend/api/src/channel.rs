//! Messengers: the bots that admins add, and the accounts that people link.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;

words! {
    #[derive(Default)]
    ChannelKind {
        #[default]
        Telegram = "telegram",
        Discord = "discord",
    }
}

/// One bot at one messenger.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
    /// Of the bot's token.
    pub credential_ref: String,
    /// The messenger's own if left out.
    pub base_url: Option<String>,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// Read-only.
    pub bot_name: Option<String>,
    /// Read-only: why messages are not coming in.
    pub problem: Option<String>,
    /// Read-only: how many accounts are linked.
    #[serde(default)]
    pub links: i64,
}

/// A channel as any member sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Bot {
    pub channel: String,
    pub kind: ChannelKind,
    pub bot_name: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LinkCode {
    /// Whoever sends it to a bot acts as you.
    pub code: String,
    pub expires_at: DateTime<Utc>,
}

/// A person's account at a messenger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Link {
    pub id: Uuid,
    pub channel: String,
    pub account_name: String,
    /// Null before the first message.
    pub chat_id: Option<Uuid>,
    pub receipts: bool,
    /// Why the last reply was not delivered.
    pub problem: Option<String>,
    pub linked_at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LinkSettings {
    /// Whether each answer ends in a line of its receipt.
    pub receipts: bool,
}

impl ChannelKind {
    pub fn brand(self) -> &'static str {
        match self {
            Self::Telegram => "Telegram",
            Self::Discord => "Discord",
        }
    }

    pub fn usual_url(self) -> &'static str {
        match self {
            Self::Telegram => "https://api.telegram.org",
            Self::Discord => "https://discord.com/api/v10",
        }
    }
}
