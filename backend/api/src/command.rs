//! Defines chat commands, which are the messages that Waypost answers itself, without a model.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::word::words;

const WORK_WITHOUT_SLASH: [Command; 4] = [
    Command::Status,
    Command::Cost,
    Command::Stop,
    Command::Resume,
];
/// A longer word after a slash is not taken for a mistyped command.
const MAX_UNKNOWN_COMMAND_BYTES: usize = 32;

words! {
    Command {
        Status = "status",
        Cost = "cost",
        Stop = "stop",
        Resume = "resume",
        New = "new",
        Agent = "agent",
        Approve = "approve",
        Deny = "deny",
        Help = "help",
    }
}

/// A message that is meant as a command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CommandLine<'a> {
    /// The message is only the command's word, such as `stop`.
    Bare(Command),
    /// The message begins with a slash and the command's word. The text is the rest of it.
    Slash(Command, &'a str),
    /// The message is a slash and one unknown word, such as a mistyped `/stop`.
    Unknown(&'a str),
}

/// The emergency stop. While it is engaged, no request goes to any provider.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct KillSwitch {
    pub engaged: bool,
    /// The time at which it was engaged. Read-only.
    pub engaged_at: Option<DateTime<Utc>>,
    /// The name of whoever engaged it. Read-only.
    pub engaged_by: Option<String>,
}

impl Command {
    /// Returns how the command is typed, such as `/agent NAME`.
    pub fn usage(self) -> String {
        match self {
            Self::Agent => format!("/{self} NAME"),
            Self::Approve | Self::Deny => format!("/{self} NUMBER"),
            _ => format!("/{self}"),
        }
    }

    /// Returns the command's line of help.
    pub fn about(self, for_admin: bool) -> &'static str {
        match self {
            Self::Status => "The kill switch, this chat's models and the checks",
            Self::Cost => "Spend today, this month and in this chat",
            Self::Stop if for_admin => "Engage the kill switch, which stops every run",
            Self::Stop => "Stop all your runs",
            Self::Resume if for_admin => "Release the kill switch",
            Self::Resume => "Release the kill switch (for admins)",
            Self::New => "Begin afresh, without what was said",
            Self::Agent => "Choose who answers in this chat",
            Self::Approve => "Let a mission make the call that it asked about",
            Self::Deny => "Refuse that call, with a reason after the number if you like",
            Self::Help => "List the commands",
        }
    }
}

impl<'a> CommandLine<'a> {
    /// Parses a message. Returns `None` if it is meant for a model, as “stop the backup job?” and
    /// “/etc/hosts is empty” are.
    pub fn parse(message: &'a str) -> Option<Self> {
        let message = message.trim();
        let Some(line) = message.strip_prefix('/') else {
            let command = find_command(message)?;
            return WORK_WITHOUT_SLASH
                .contains(&command)
                .then_some(Self::Bare(command));
        };
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if let Some(command) = find_command(word.trim_end_matches('?')) {
            return Some(Self::Slash(command, rest.trim()));
        }
        let is_one_word =
            line.len() <= MAX_UNKNOWN_COMMAND_BYTES && line.chars().all(char::is_alphabetic);
        is_one_word.then_some(Self::Unknown(line))
    }
}

/// Finds a command by its word, in any case and with any `.` or `!` after it.
fn find_command(word: &str) -> Option<Command> {
    let word = word.trim_end_matches(['.', '!']);
    Command::ALL
        .iter()
        .copied()
        .find(|command| command.as_str().eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_message_is_a_command() {
        for (message, line) in [
            (" STOP\n", Some(CommandLine::Bare(Command::Stop))),
            ("Stop!", Some(CommandLine::Bare(Command::Stop))),
            ("/Cost ", Some(CommandLine::Slash(Command::Cost, ""))),
            (
                "/agent\u{a0} Home lab ",
                Some(CommandLine::Slash(Command::Agent, "Home lab")),
            ),
            ("/stpo", Some(CommandLine::Unknown("stpo"))),
            ("stop the backup job?", None),
            ("stop?", None),
            ("help", None),
            ("new", None),
            ("/etc/hosts", None),
            ("/status/page", None),
            ("/tmp is full", None),
        ] {
            assert_eq!(CommandLine::parse(message), line, "{message}");
        }
    }
}
