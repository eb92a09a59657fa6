//! Finds the commands, and the agents' names, that complete a message which begins with a slash.

use waypost_api::{AUTO, AgentChoice, Command, Role};

const MAX_SUGGESTIONS: usize = 8;
const AGENT_COMMAND: &str = "/agent ";

#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    /// The text that the message becomes.
    pub text: String,
    pub label: String,
    pub description: String,
}

impl Suggestion {
    /// Whether the message already is this suggestion, in any case.
    pub fn is_typed(&self, typed: &str) -> bool {
        self.text.to_lowercase() == typed.to_lowercase()
    }
}

/// Returns the suggestions that begin with `typed`, in any case. An exact match comes first.
pub fn suggest(typed: &str, agents: &[AgentChoice], role: Role) -> Vec<Suggestion> {
    if !typed.starts_with('/') {
        return Vec::new();
    }
    let typed = typed.to_lowercase();
    let mut suggestions = if typed.starts_with(AGENT_COMMAND) {
        agent_suggestions(agents)
    } else {
        command_suggestions(role)
    };

    suggestions.retain(|suggestion| suggestion.text.to_lowercase().starts_with(&typed));
    suggestions.sort_by_key(|suggestion| !suggestion.is_typed(&typed));
    suggestions.truncate(MAX_SUGGESTIONS);
    suggestions
}

fn agent_suggestions(agents: &[AgentChoice]) -> Vec<Suggestion> {
    let suggestion = |name: &str, description: &str| Suggestion {
        text: format!("{AGENT_COMMAND}{name}"),
        label: name.to_owned(),
        description: description.to_owned(),
    };
    let mut suggestions = vec![suggestion(AUTO, "Your next message chooses")];
    for agent in agents {
        suggestions.push(suggestion(&agent.name, &agent.description));
    }
    suggestions
}

fn command_suggestions(role: Role) -> Vec<Suggestion> {
    let suggestion = |command: &Command| Suggestion {
        // A usage names its argument in capitals, as in `/agent NAME`.
        text: command.usage().replace(char::is_uppercase, ""),
        label: command.usage(),
        description: command.about(role == Role::Admin).to_owned(),
    };
    Command::ALL.iter().map(suggestion).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(typed: &str) -> Vec<String> {
        let agents = ["Research notes", "Research"].map(|name| AgentChoice {
            name: name.to_owned(),
            description: String::new(),
            route: "default".to_owned(),
        });
        let suggestions = suggest(typed, &agents, Role::Member);
        suggestions.into_iter().map(|found| found.text).collect()
    }

    #[test]
    fn only_a_leading_slash_suggests_anything() {
        assert!(texts("").is_empty());
        assert!(texts("stop").is_empty());
        assert!(texts("/etc/hosts").is_empty());
        assert_eq!(texts("/").len(), MAX_SUGGESTIONS);
    }

    #[test]
    fn commands_match_by_prefix_in_any_case() {
        assert_eq!(texts("/ST"), ["/status", "/stop"]);
    }

    #[test]
    fn a_command_with_an_argument_ends_in_a_space() {
        assert_eq!(texts("/ag"), ["/agent "]);
    }

    #[test]
    fn agents_follow_their_command_and_an_exact_match_leads() {
        assert_eq!(texts("/agent ")[0], "/agent auto");
        assert_eq!(
            texts("/agent research"),
            ["/agent Research", "/agent Research notes"]
        );
    }
}
