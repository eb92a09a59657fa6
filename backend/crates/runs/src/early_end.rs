//! The ways in which a run or a step can end without being done.

use waypost_api::Status;
use waypost_core::error::{Error, Kind};

const KILL_SWITCH_ENGAGED: &str =
    "The kill switch is engaged, so no model is asked. An admin can release it with /resume.";

/// Any end of a run or a step other than `done`.
#[derive(Debug, Clone, PartialEq)]
pub enum EarlyEnd {
    Failed(Error),
    /// Someone stopped the run, its client left, or it reached its allowance.
    Stopped,
    /// The kill switch stopped the run.
    Killed,
    /// The work was cut off, for example by a shutdown or by a reply that broke off.
    Interrupted(String),
}

impl EarlyEnd {
    /// Returns a failure that is not the request's fault.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Error::new(Kind::NoAnswer, message))
    }

    /// Returns the status that this end is stored with.
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Failed(_) => Status::Failed,
            Self::Stopped | Self::Killed => Status::Stopped,
            Self::Interrupted(_) => Status::Interrupted,
        }
    }

    /// Returns the error that this end is stored with.
    pub(crate) fn message(&self) -> Option<&str> {
        match self {
            Self::Failed(error) => Some(&error.message),
            Self::Stopped => None,
            Self::Killed => Some(KILL_SWITCH_ENGAGED),
            Self::Interrupted(message) => Some(message),
        }
    }
}

impl From<Error> for EarlyEnd {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<sqlx::Error> for EarlyEnd {
    fn from(error: sqlx::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl From<EarlyEnd> for Error {
    fn from(end: EarlyEnd) -> Self {
        match end {
            EarlyEnd::Failed(error) => error,
            EarlyEnd::Stopped => Self::new(Kind::Unavailable, "The run was stopped."),
            EarlyEnd::Killed => Self::new(Kind::KillSwitch, KILL_SWITCH_ENGAGED),
            EarlyEnd::Interrupted(message) => Self::new(Kind::NoAnswer, message),
        }
    }
}
