//! The exit codes, which tell a script what it can do about a failure.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use super::terminal;

pub const CODES: &str = "\
It connects to WAYPOST_URL with the key in WAYPOST_API_KEY.

Exit codes:
  0    Done
  1    No answer, or another failure
  2    A wrong argument or input
  3    The server could not be reached
  4    The key is missing, unknown or lacks the scope
  5    Your cap or your key's rate limit was reached
  130  Stopped with Ctrl-C";

#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    Unreachable = 3,
    Denied = 4,
    Limited = 5,
    Escalate = 6,
    OutOfBounds = 7,
    Stopped = 130,
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Failure(Exit, String);

impl Exit {
    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        Failure(self, message.into()).into()
    }
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // The reader, such as `head`, has all that it wants.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    terminal::note(&format!("{error:#}"));
    (error
        .downcast_ref()
        .map_or(Exit::Failed, |Failure(exit, _)| *exit) as u8)
        .into()
}
