//! Agents: the profiles that answer in a chat, how one is chosen, and how it answers.

mod answer;
mod check;
mod citations;
mod dispatch;
mod examples;
pub mod memory;
mod profiles;
mod savings;
mod settings;
mod setup;
mod starters;
mod tiers;
mod triage;
mod vote;
mod work;

use sqlx::PgPool;
use waypost_api::Reading;
use waypost_decisions::Decisions;
use waypost_gateway::Gateway;
use waypost_knowledge::Knowledge;
use waypost_runs::Runs;
use waypost_tools::Tools;

pub use self::citations::{unread_citations, with_citations_checked};
pub use self::dispatch::Chosen;
pub use self::profiles::{all, answering, declare, work_of_all};
pub use self::starters::install as install_starters;
pub use self::tiers::Conversation;
pub use self::triage::Basis;
pub use self::work::{Assignment, Outcome};
use crate::memory::Memories;

#[derive(Clone)]
pub struct Agents {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
    decisions: Decisions,
    tools: Tools,
    memories: Memories,
    /// In an eval, it takes the place of whatever sorts and dispatches real messages.
    judging_route: Option<String>,
}

impl Agents {
    pub fn new(
        pool: PgPool,
        runs: Runs,
        gateway: Gateway,
        decisions: Decisions,
        tools: Tools,
        memories: Memories,
    ) -> Self {
        Self {
            pool,
            runs,
            gateway,
            decisions,
            tools,
            memories,
            judging_route: None,
        }
    }

    pub fn judging_on(&self, judging_route: Option<String>) -> Self {
        Self {
            judging_route,
            ..self.clone()
        }
    }

    /// With tools that read only these.
    pub fn staged(&self, knowledge: Knowledge, readings: Vec<Reading>) -> Self {
        Self {
            tools: self.tools.staged(knowledge, readings),
            ..self.clone()
        }
    }
}
