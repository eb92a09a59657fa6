//! Chats and their turns.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{ModelKind, Run};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub const MAX_ATTACHMENTS: usize = 10;

/// What a person chooses about a chat.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ChatSettings {
    /// Null for the default agent, or `auto` to let the next message choose.
    pub agent: Option<String>,
    /// A route to use in place of the agent's own.
    pub route: Option<String>,
    /// A given title is kept. Without one, the `summarize` route writes it.
    pub title: Option<String>,
    /// Whether only its recent turns are context.
    #[serde(default)]
    pub endless: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Chat {
    pub id: Uuid,
    /// Empty until the first message.
    pub title: String,
    pub agent: Option<String>,
    /// Whether Waypost chooses, or chose, the agent.
    pub auto: bool,
    pub route: Option<String>,
    pub endless: bool,
    /// When the last message was sent.
    pub updated_at: DateTime<Utc>,
}

impl Chat {
    /// Without the title.
    pub fn settings(&self) -> ChatSettings {
        ChatSettings {
            agent: self.agent.clone(),
            route: self.route.clone(),
            title: None,
            endless: self.endless,
        }
    }

    pub fn shown_title(&self) -> &str {
        if self.title.is_empty() {
            "New chat"
        } else {
            &self.title
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Transcript {
    #[serde(flatten)]
    pub chat: Chat,
    /// The chosen version of each turn, oldest first.
    pub turns: Vec<Turn>,
    /// How many come before those, and were not asked for.
    #[serde(default)]
    pub earlier_turns: usize,
    /// The run that is writing the title now.
    pub title_run_id: Option<Uuid>,
    /// Null if a model would see every turn.
    pub context: Option<Context>,
}

/// Where the context of the next message begins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Context {
    /// The last turn that is left out.
    pub after_run_id: Uuid,
    pub cause: ContextCause,
    /// What a model sees in place of the turns that are left out.
    pub summary: Option<String>,
}

words! {
    ContextCause {
        New = "new",
        Endless = "endless",
        Summary = "summary",
    }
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewMessage {
    pub text: String,
    /// The run id of a turn to make a new version of: with the same text to answer again, or with another to edit.
    pub replaces: Option<Uuid>,
    /// Ids from `POST attachments`. Left out, they are those of the turn that is replaced.
    pub attachments: Option<Vec<Uuid>>,
    /// Whether to go straight to the agent's main route, without triage.
    #[serde(default)]
    pub main_route: bool,
    /// The agent that such a message is for. It answers, the chat goes on with it, and the message becomes an example.
    pub correct_agent: Option<String>,
    /// Any text of up to 200 characters that is new for each message. Sending the message again with the same key
    /// gives the first one's run, and starts nothing.
    pub idempotency_key: Option<String>,
}

/// The turn that a message with an idempotency key started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SentMessage {
    pub chat_id: Uuid,
    pub run_id: Uuid,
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
