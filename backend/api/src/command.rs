//! Commands: the messages that code answers, with no model.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::word::words;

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
    Bare(Command),
    /// With what follows it.
    Slash(Command, &'a str),
    /// A slash and one word, such as a mistyped `/stop`.
    Unknown(&'a str),
}

/// While it is engaged, no request goes to any provider.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct KillSwitch {
    pub engaged: bool,
    /// Read-only.
    pub engaged_at: Option<DateTime<Utc>>,
    /// Read-only.
    pub engaged_by: Option<String>,
}

impl Command {
    pub fn usage(self) -> String {
        match self {
            Self::Agent => format!("/{self} NAME"),
            Self::Approve | Self::Deny => format!("/{self} NUMBER"),
            _ => format!("/{self}"),
        }
    }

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
    /// `None` for a message to a model, such as “stop the backup job?” or “/etc/hosts is empty”.
    pub fn read(message: &'a str) -> Option<Self> {
        let known = |word: &str| {
            let word = word.trim_end_matches(['.', '!']);
            Command::ALL
                .iter()
                .copied()
                .find(|command| command.as_str().eq_ignore_ascii_case(word))
        };
        let Some(line) = message.trim().strip_prefix('/') else {
            let bare = [
                Command::Status,
                Command::Cost,
                Command::Stop,
                Command::Resume,
            ];
            return known(message.trim())
                .filter(|command| bare.contains(command))
                .map(Self::Bare);
        };
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match known(word.trim_end_matches('?')) {
            Some(command) => Some(Self::Slash(command, rest.trim())),
            None => (line.len() <= 32 && line.chars().all(char::is_alphabetic))
                .then_some(Self::Unknown(line)),
        }
    }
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
            assert_eq!(CommandLine::read(message), line, "{message}");
        }
    }
}
