//! Agents: the profiles that answer in a chat.

use serde::{Deserialize, Serialize};

use crate::Usd;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Agent {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub route: String,
    /// Instructions that follow Waypost's own at the start of every prompt.
    #[serde(default)]
    pub prompt_overlay: String,
    /// Answers, without tools, the messages that the classifier judges simple.
    pub simple_route: Option<String>,
    /// The skills that it may use. Empty is all of them.
    #[serde(default)]
    pub skills: Vec<String>,
    /// The tools that it may call. Empty is all of them.
    #[serde(default)]
    pub tools: Vec<String>,
    /// False is no tools, whatever `tools` lists.
    #[serde(default = "crate::yes")]
    pub use_tools: bool,
    /// Whether it writes and recalls the person's memories.
    #[serde(default)]
    pub memory: bool,
    /// Messages that Auto should give to it.
    #[serde(default)]
    pub examples: Vec<String>,
    /// Making an agent the default takes that from the one that had it.
    #[serde(default)]
    pub is_default: bool,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// Reviews its missions, in place of `route`.
    pub review_route: Option<String>,
    /// For each of its missions.
    pub budget_usd: Option<Usd>,
    /// The tools that write which its missions may call unasked. Empty is none of them.
    #[serde(default)]
    pub approval_allowlist: Vec<String>,
}

/// The work that stops if an agent is deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct AgentWork {
    pub agent: String,
    /// Its schedules, whoever owns them.
    pub schedules: i64,
    /// Its unfinished missions, whoever owns them.
    pub missions: i64,
    /// The names of the people who own those.
    pub owners: Vec<String>,
}

impl AgentWork {
    /// Says what deleting the agent stops. Returns `None` if it stops nothing.
    pub fn warning(&self) -> Option<String> {
        let plural = |count: i64| if count == 1 { "" } else { "s" };
        let mut losses = Vec::new();
        if self.schedules > 0 {
            losses.push(format!(
                "{} schedule{} will stop",
                self.schedules,
                plural(self.schedules)
            ));
        }
        if self.missions > 0 {
            losses.push(format!(
                "{} unfinished mission{} will fail",
                self.missions,
                plural(self.missions)
            ));
        }
        if losses.is_empty() {
            return None;
        }
        Some(format!(
            "Without the agent “{}”, {} (owned by {}).",
            self.agent,
            losses.join(" and "),
            self.owners.join(", ")
        ))
    }
}

impl Agent {
    pub fn may_call(&self, tool: &str) -> bool {
        self.use_tools && (self.tools.is_empty() || self.tools.iter().any(|listed| listed == tool))
    }
}
