//! Agents: the profiles that answer in a chat, how one is chosen, and how it answers.

mod answer;
mod check;
mod citations;
mod dispatch;
mod examples;
mod profiles;
mod savings;
mod settings;
mod setup;
mod starters;
mod tiers;
mod triage;
mod vote;

use sqlx::PgPool;

pub use self::profiles::answering;
pub use self::starters::install as install_starters;
pub use self::tiers::Conversation;
use crate::decisions::Decisions;
use crate::gateway::Gateway;
use crate::memory::Memories;
use crate::runs::Runs;
use crate::tools::Tools;

#[derive(Clone)]
pub struct Agents {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
    decisions: Decisions,
    tools: Tools,
    memories: Memories,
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
        Self { pool, runs, gateway, decisions, tools, memories }
    }
}
