//! Defines messenger channels: the bots that admins add, and the accounts that members link to
//! them.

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

/// One bot on one messenger, through which members can chat with Waypost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
    /// The secret that holds the bot's token, as `env:NAME`, `file:NAME` or `store:NAME`.
    pub credential_ref: String,
    /// The address of the messenger's API. Leave it out to use the official one.
    pub base_url: Option<String>,
    #[serde(default = "crate::defaults::yes")]
    pub enabled: bool,
    /// The bot's name on the messenger. Read-only.
    pub bot_name: Option<String>,
    /// The reason why messages are not coming in, or null if they are. Read-only.
    pub problem: Option<String>,
    /// The number of linked accounts. Read-only.
    #[serde(default)]
    pub links: i64,
}

/// The part of a channel that every member may see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Bot {
    pub channel: String,
    pub kind: ChannelKind,
    pub bot_name: Option<String>,
}

/// A code that links a messenger account to your Waypost account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LinkCode {
    /// Send this to a bot. Keep it private, because whoever sends it acts as you from then on.
    pub code: String,
    pub expires_at: DateTime<Utc>,
}

/// A messenger account that is linked to a member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Link {
    pub id: Uuid,
    pub channel: String,
    pub account_name: String,
    /// The chat that holds the conversation. It is null before the first message.
    pub chat_id: Option<Uuid>,
    /// Whether each answer ends with a one-line receipt.
    pub receipts: bool,
    /// The reason why the last reply was not delivered, or null if it was.
    pub problem: Option<String>,
    pub linked_at: DateTime<Utc>,
}

/// The settings of a linked account that its owner can change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LinkSettings {
    /// Whether each answer ends with a one-line receipt.
    pub receipts: bool,
}

impl ChannelKind {
    pub fn brand(self) -> &'static str {
        match self {
            Self::Telegram => "Telegram",
            Self::Discord => "Discord",
        }
    }

    /// Returns the address of the messenger's official API.
    pub fn official_url(self) -> &'static str {
        match self {
            Self::Telegram => "https://api.telegram.org",
            Self::Discord => "https://discord.com/api/v10",
        }
    }
}
