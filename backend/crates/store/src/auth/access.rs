//! The one place that decides who may do what: which endpoints, commands, models, sources and runs a caller reaches.
//!
//! An endpoint that is not named here is for admins.

use axum::http::Method;
use uuid::Uuid;
use waypost_api::{Command, Role, RunKind, Scope, SourceSettings};
use waypost_core::error::{Error, Kind, Result};

use super::Caller;

/// What something requires of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Open,
    /// A page of the frontend. A stranger is sent to log in.
    Page,
    Scope(Scope),
    Either(Scope, Scope),
    /// One's own keys, password, links and missions. They carry all of a person's rights, so the only key that reaches
    /// them is an admin key.
    Account,
}

/// Whose runs someone reads, and how much of them.
#[derive(Clone, Copy)]
pub struct RunReader {
    pub owner: Uuid,
    /// Set for a key without the `admin` scope. Such a key sees no run of a mission or an eval. It reads the text of
    /// its owner's chats and of its own runs, and only the receipt of any other run.
    pub limited_key: Option<Uuid>,
}

impl Access {
    /// Asking `agent/NAME` under `/v1`. An agent recalls its caller's memories, and reads sources for them.
    pub const TO_AGENTS: Self = Self::Scope(Scope::Chat);

    pub fn to_endpoint(method: &Method, path: &str) -> Self {
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["healthz" | "readyz" | "login" | "logout" | "setup"]
            | ["assets", ..]
            | ["api", "openapi.json" | "docs"] => Self::Open,
            ["metrics"] => Self::Scope(Scope::Metrics),
            ["mcp"] => Self::Either(Scope::Decide, Scope::Search),
            ["v1", "models"] => Self::Either(Scope::Gateway, Scope::Decide),
            ["v1", "systemone"] => Self::Scope(Scope::Decide),
            ["v1", ..] => Self::Scope(Scope::Gateway),
            ["api", "v1", ref rest @ ..] => Self::to_api(method, rest),
            ["api", ..] => Self::Scope(Scope::Admin),
            _ => Self::Page,
        }
    }

    fn to_api(method: &Method, path: &[&str]) -> Self {
        match path {
            ["keys" | "missions" | "approvals" | "schedules", ..] | ["me", _, ..] => Self::Account,
            ["decisions", "settings" | "model"] => Self::Scope(Scope::Admin),
            ["decide" | "decisions", ..] => Self::Scope(Scope::Decide),
            ["named-decisions", ..] if method.is_safe() => Self::Scope(Scope::Decide),
            ["search" | "documents", ..] => Self::Scope(Scope::Search),
            [
                "attachments" | "chats" | "choices" | "corrections" | "dispatch",
                ..,
            ]
            | ["me" | "memories" | "runs" | "sent-messages" | "spend", ..] => {
                Self::Scope(Scope::Chat)
            }
            ["kill-switch"] if method.is_safe() => Self::Scope(Scope::Chat),
            _ => Self::Scope(Scope::Admin),
        }
    }

    /// A command needs what the endpoint with the same effect needs. `/stop` and `/resume` are open to all who chat,
    /// and touch the kill switch only for the `admin` scope.
    pub fn to_command(command: Command) -> Self {
        match command {
            Command::Approve | Command::Deny => Self::Account,
            Command::Status
            | Command::Cost
            | Command::Stop
            | Command::Resume
            | Command::New
            | Command::Agent
            | Command::Help => Self::Scope(Scope::Chat),
        }
    }

    /// Ends the sentence “This needs…”.
    pub fn needs(self) -> String {
        match self {
            Self::Open => "no key".to_owned(),
            Self::Page => Self::Scope(Scope::Chat).needs(),
            Self::Scope(scope) => format!("the “{scope}” scope"),
            Self::Either(one, other) => format!("the “{one}” or the “{other}” scope"),
            Self::Account => "a login, or the “admin” scope".to_owned(),
        }
    }
}

impl RunReader {
    /// The owner, who reads all of their runs.
    pub fn owner(owner: Uuid) -> Self {
        Self {
            owner,
            limited_key: None,
        }
    }

    /// Whether the reader may see the prompt, the answer and the errors of a run with this chat and this key.
    pub fn reads_text(self, chat: Option<Uuid>, key: Option<Uuid>) -> bool {
        self.limited_key.is_none() || chat.is_some() || key == self.limited_key
    }

    /// The kinds of run that do not exist for this reader.
    pub fn hidden_kinds(self) -> &'static [RunKind] {
        match self.limited_key {
            Some(_) => &[RunKind::HeldOut, RunKind::Mission, RunKind::Eval],
            None => &[RunKind::HeldOut],
        }
    }
}

impl Caller {
    pub fn may(&self, scope: Scope) -> bool {
        self.scopes.iter().any(|held| held.includes(scope))
    }

    pub fn has_access(&self, access: Access) -> bool {
        match access {
            Access::Open => true,
            Access::Page => self.may(Scope::Chat),
            Access::Scope(scope) => self.may(scope),
            Access::Either(one, other) => self.may(one) || self.may(other),
            Access::Account => self.limited_key().is_none(),
        }
    }

    pub fn require(&self, access: Access) -> Result<()> {
        if self.has_access(access) {
            return Ok(());
        }
        Err(Error::new(
            Kind::Forbidden,
            format!("This needs {}.", access.needs()),
        ))
    }

    /// A source that is restricted to chosen members also needs the `search` scope, even when an agent reads it.
    pub fn may_read(&self, source: &SourceSettings) -> bool {
        let Some(members) = &source.members else {
            return true;
        };
        let is_admitted = self.role == Role::Admin || members.contains(&self.id);
        is_admitted && self.may(Scope::Search)
    }

    /// Whose keys and spend the caller may see: `None` for everyone's.
    pub fn sees_only(&self) -> Option<Uuid> {
        (!self.may(Scope::Admin)).then_some(self.id)
    }

    pub fn run_reader(&self) -> RunReader {
        RunReader {
            owner: self.id,
            limited_key: self.limited_key(),
        }
    }

    fn limited_key(&self) -> Option<Uuid> {
        self.key()
            .filter(|_| !self.may(Scope::Admin))
            .map(|key| key.id)
    }
}

/// The scopes of a key that count now. A key does no more than its owner may, whatever they were when they made it.
pub(super) fn scopes_within(role: Role, scopes: &[Scope]) -> Vec<Scope> {
    if role == Role::Member && scopes.contains(&Scope::Admin) {
        return role.scopes().to_vec();
    }
    scopes
        .iter()
        .copied()
        .filter(|scope| role.allows(*scope))
        .collect()
}
