//! The one error that a request can end in. Its message is written for the person who sent the request.

use std::fmt::Display;
use std::time::Duration;

const DISK_FULL: &str = "53100";
const STATEMENT_CANCELLED: &str = "57014";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    Conflict,
    TooLarge,
    Invalid,
    /// For the context of every model that was asked.
    TooLong,
    RateLimited,
    OverCap,
    /// Requests under way have reserved the rest of a cap, so there may be room again soon.
    CapReserved,
    Internal,
    /// A fault of the providers, not of the request.
    NoAnswer,
    Unavailable,
    DiskFull,
    /// Waypost is well, but has no room or time for this request now.
    Busy,
    KillSwitch,
    /// The decision model gave no answer, and nothing may stand in for it.
    Undecided,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            field: None,
            retry_after: None,
        }
    }

    pub fn invalid(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, message).at(field)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Kind::Conflict, message)
    }

    pub fn not_found(what: &str, name: impl Display) -> Self {
        Self::new(Kind::NotFound, format!("There is no {what} “{name:.128}”."))
    }

    pub fn name_taken(what: &str, name: &str) -> Self {
        Self::conflict(format!("The name “{name}” is taken by another {what}.")).at("name")
    }

    /// Refuses to take away something that `users`, all of one kind, depend on.
    pub fn in_use(what: &str, user_kind: &str, users: &[String]) -> Self {
        let (plural, them) = if users.len() == 1 {
            ("", "it")
        } else {
            ("s", "them")
        };
        let names = users.join("”, “");
        Self::conflict(format!(
            "{what} is used by the {user_kind}{plural} “{names}”. Change {them} first."
        ))
    }

    /// Logs the cause, and tells the caller only that there is one.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("{cause}");
        Self::new(
            Kind::Internal,
            "Something went wrong in Waypost. The server's log has the cause.",
        )
    }

    pub fn unreachable() -> Self {
        Self::new(
            Kind::Unavailable,
            "The database is unreachable. Try again in a moment.",
        )
    }

    /// Something that a field names and that does not exist is a bad value, not a missing page.
    pub fn blame(self, field: impl Into<String>) -> Self {
        if self.kind == Kind::NotFound {
            Self::invalid(field, self.message)
        } else {
            self
        }
    }

    pub fn at(self, field: impl Into<String>) -> Self {
        Self {
            field: Some(field.into()),
            ..self
        }
    }

    /// For a fault in one part of something larger. One of the server's own is about no field.
    pub fn under(self, part: &str) -> Self {
        match (self.kind, self.field.clone()) {
            (Kind::Internal | Kind::Unavailable | Kind::DiskFull | Kind::Busy, _) => self,
            (_, Some(field)) => self.at(format!("{part}.{field}")),
            (_, None) => self.at(part),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const NUL_IN_TEXT: [&str; 2] = ["22021", "22P05"];
        // A lost connection, too many of them, a shutdown or a start, and a primary that has become a standby.
        const AWAY: [&str; 4] = ["08", "53300", "57P", "25006"];
        let is_away = matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut)
            || error
                .as_database_error()
                .and_then(|cause| cause.code())
                .is_some_and(|code| AWAY.iter().any(|start| code.starts_with(start)));
        match &error {
            // Waypost is shutting down.
            sqlx::Error::PoolClosed => Self::unreachable(),
            _ if is_away => {
                tracing::warn!("the database is unreachable: {error}");
                Self::unreachable()
            }
            _ if has_code(&error, STATEMENT_CANCELLED) => {
                tracing::warn!("a statement ran out of time: {error}");
                Self::new(
                    Kind::Busy,
                    "The database took too long over this request. Ask for less, or try again later.",
                )
            }
            _ if is_disk_full(&error) => {
                tracing::warn!("the database's disk is full: {error}");
                Self::new(
                    Kind::DiskFull,
                    "The database's disk is full. An admin has to free some space.",
                )
            }
            sqlx::Error::Database(cause)
                if cause
                    .code()
                    .is_some_and(|code| NUL_IN_TEXT.contains(&&*code)) =>
            {
                Self::new(
                    Kind::Invalid,
                    "A name in the request holds a NUL character.",
                )
            }
            _ => Self::internal(error),
        }
    }
}

pub fn is_disk_full(error: &sqlx::Error) -> bool {
    has_code(error, DISK_FULL)
}

fn has_code(error: &sqlx::Error, wanted: &str) -> bool {
    error
        .as_database_error()
        .and_then(|cause| cause.code())
        .is_some_and(|code| code == wanted)
}

/// Turns the violation of a named constraint into the error that it means.
pub trait OnConstraint<T> {
    fn on_constraints(self, meaning: impl FnOnce(&str) -> Option<Error>) -> Result<T>;
}

impl<T> OnConstraint<T> for sqlx::Result<T> {
    fn on_constraints(self, meaning: impl FnOnce(&str) -> Option<Error>) -> Result<T> {
        self.map_err(|error| {
            let constraint = error
                .as_database_error()
                .and_then(|cause| cause.constraint());
            constraint.and_then(meaning).unwrap_or_else(|| error.into())
        })
    }
}
