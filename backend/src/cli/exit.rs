//! The exit codes, which tell a script what it can do about a failure.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use super::terminal;

pub const HELP: &str = "\
This command connects to WAYPOST_URL with the key in WAYPOST_API_KEY.

Exit codes:
  0    Success
  1    No model answered, or something else failed
  2    An argument or the input is invalid
  3    The server could not be reached
  4    The key is missing, unknown, or lacks the scope
  5    Your spending cap or your key's rate limit was reached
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
#[error("{message}")]
struct ExitError {
    exit: Exit,
    message: String,
}

impl Exit {
    /// Returns an error that ends the program with this code. Any other error ends it with 1.
    pub fn error(self, message: impl Into<String>) -> anyhow::Error {
        let error = ExitError {
            exit: self,
            message: message.into(),
        };
        error.into()
    }
}

/// Prints a command's error, and returns the exit code for it.
pub fn report(error: &anyhow::Error) -> ExitCode {
    // A broken pipe means that the reader, such as `head`, has all that it wants.
    if let Some(error) = error.downcast_ref::<io::Error>()
        && error.kind() == ErrorKind::BrokenPipe
    {
        return ExitCode::SUCCESS;
    }
    terminal::print_to_stderr(&format!("{error:#}"));
    let exit = match error.downcast_ref::<ExitError>() {
        Some(error) => error.exit,
        None => Exit::Failed,
    };
    ExitCode::from(exit as u8)
}
