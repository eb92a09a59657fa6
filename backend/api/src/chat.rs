//! Chats and their turns.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{ModelKind, Run};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub const MAX_ATTACHMENTS: usize = 10;

/// What a person chooses about a chat.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ChatSettings {
    /// Null for the default agent.
    pub agent: Option<String>,
    /// A route to use in place of the agent's own.
    pub route: Option<String>,
    /// A given title is kept. Without one, the `summarize` route writes it.
    pub title: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Chat {
    pub id: Uuid,
    /// Empty until the first message.
    pub title: String,
    pub agent: Option<String>,
    pub route: Option<String>,
    /// When the last message was sent.
    pub updated_at: DateTime<Utc>,
}

impl Chat {
    pub fn shown_title(&self) -> &str {
        if self.title.is_empty() { "New chat" } else { &self.title }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Transcript {
    #[serde(flatten)]
    pub chat: Chat,
    /// The chosen version of each turn, oldest first.
    pub turns: Vec<Turn>,
    /// The run that is writing the title now.
    pub title_run_id: Option<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Turn {
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub run: Run,
    /// The run ids of every version of this turn, its own included, oldest first.
    pub versions: Vec<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewMessage {
    pub text: String,
    /// The run id of a turn to make a new version of: with the same text to answer again, or with another to edit.
    pub replaces: Option<Uuid>,
    /// Ids from `POST attachments`. Left out, they are those of the turn that is replaced.
    pub attachments: Option<Vec<Uuid>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Attachment {
    pub id: Uuid,
    pub name: String,
    pub is_image: bool,
}

/// Names a turn by its run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct TurnId {
    pub run_id: Uuid,
}

/// Who can answer, with no more of the configuration than choosing takes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Choices {
    /// The enabled ones, the default first.
    pub agents: Vec<AgentChoice>,
    /// Those that have a model to try.
    pub routes: Vec<RouteChoice>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct AgentChoice {
    pub name: String,
    pub description: String,
    pub route: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RouteChoice {
    pub name: String,
    pub kind: ModelKind,
    pub models: Vec<String>,
}
