//! Providers, and what a probe finds out about one.

use serde::{Deserialize, Serialize};

use crate::word::words;
use crate::{Model, ModelKind, Pasted, Worker};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Provider {
    pub name: String,
    pub driver: Driver,
    pub base_url: String,
    /// `env:NAME`, `file:NAME` or `store:NAME`. Beside `access_key_id_ref`, it is the secret access key.
    pub credential_ref: Option<String>,
    /// Write-only: a key to keep under `credential_ref`, stored only if the provider is.
    #[cfg_attr(not(feature = "client"), serde(skip_serializing))]
    pub credential: Option<Pasted>,
    /// For `bedrock`: sign requests with SigV4, as this access key.
    pub access_key_id_ref: Option<String>,
    /// Write-only, like `credential`.
    #[cfg_attr(not(feature = "client"), serde(skip_serializing))]
    pub access_key_id: Option<Pasted>,
    /// For SigV4 with temporary credentials.
    pub session_token_ref: Option<String>,
    /// Write-only, like `credential`.
    #[cfg_attr(not(feature = "client"), serde(skip_serializing))]
    pub session_token: Option<Pasted>,
    /// For SigV4, where the base URL does not name it.
    pub region: Option<String>,
    /// For `claude-code`. Left out, it has its defaults.
    pub worker: Option<Worker>,
    /// The id of the preset whose quirks and listed prices apply.
    pub preset: Option<String>,
    pub models: Vec<Model>,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// Read-only: the routes that hold one of its models.
    #[serde(default)]
    pub used_by: Vec<String>,
}

words! {
    /// A wire protocol.
    #[derive(Default)]
    Driver {
        #[default]
        OpenaiCompat = "openaicompat",
        OpenaiResponses = "openai-responses",
        Anthropic = "anthropic",
        Bedrock = "bedrock",
        SystemOne = "systemone",
        ClaudeCode = "claude-code",
    }
}

impl Driver {
    /// Whether it is one of OpenAI's two, whose base URL holds the version and also serves embeddings.
    pub fn is_openai(self) -> bool {
        matches!(self, Self::OpenaiCompat | Self::OpenaiResponses)
    }

    /// Whether it can give probabilities: by itself, or through logprobs.
    pub fn can_decide(self) -> bool {
        matches!(self, Self::SystemOne | Self::OpenaiCompat)
    }

    /// Where its requests go, under the base URL.
    pub fn chat_path(self) -> &'static str {
        match self {
            Self::OpenaiCompat => "chat/completions",
            Self::OpenaiResponses => "responses",
            Self::Anthropic | Self::ClaudeCode => "v1/messages",
            Self::Bedrock => "model/{id}/converse-stream",
            Self::SystemOne => "v1/systemone",
        }
    }
}

/// The write-only fields. Each has its ref in the field of that name with `_ref`.
pub const SECRET_FIELDS: [&str; 3] = ["credential", "access_key_id", "session_token"];

impl Provider {
    pub fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    /// With a key, Claude Code is billed by the token like any other.
    pub fn is_subscription(&self) -> bool {
        self.driver == Driver::ClaudeCode && self.credential_ref.is_none()
    }

    pub fn serves(&self, user: uuid::Uuid) -> bool {
        self.worker
            .as_ref()
            .is_none_or(|worker| worker.shared || worker.owner_id == Some(user))
    }

    /// Unpriced models come last, and a tie goes to the one written first.
    pub fn cheapest(&self, kind: ModelKind) -> Option<&Model> {
        let of_kind = self.models.iter().filter(|model| model.kind == kind);
        of_kind.min_by_key(|model| (model.blended_price().is_none(), model.blended_price()))
    }

    /// In the order of [`SECRET_FIELDS`].
    pub fn refs(&self) -> [Option<&str>; 3] {
        [
            &self.credential_ref,
            &self.access_key_id_ref,
            &self.session_token_ref,
        ]
        .map(Option::as_deref)
    }

    /// In the order of [`SECRET_FIELDS`]: each ref with its pasted value.
    pub fn secrets_mut(&mut self) -> [(&mut Option<String>, &mut Option<Pasted>); 3] {
        [
            (&mut self.credential_ref, &mut self.credential),
            (&mut self.access_key_id_ref, &mut self.access_key_id),
            (&mut self.session_token_ref, &mut self.session_token),
        ]
    }
}

/// A system route that a new provider can join.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RouteOffer {
    pub route: String,
    /// The provider's cheapest model of the route's kind.
    pub model: String,
    /// Says what text would start to leave the network. Without a warning, the provider joins the route by default.
    pub warning: Option<String>,
}

/// The outcome of a probe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Validation {
    pub ok: bool,
    pub message: String,
    /// The provider's field that most likely needs mending.
    pub field: Option<String>,
    /// Each model that was asked.
    pub models: Vec<ModelCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ModelCheck {
    pub id: String,
    pub answers: bool,
    /// Null unless that was asked for, and could be found out.
    pub calls_tools: Option<bool>,
    /// Why it did not answer, or called no tool.
    pub problem: Option<String>,
}
