//! Agents: the profiles that answer in a chat, and how one answers.

mod answer;
mod check;
mod citations;
mod profiles;
mod starters;

use sqlx::PgPool;

pub use self::answer::Conversation;
pub use self::profiles::answering;
pub use self::starters::install as install_starters;
use crate::gateway::Gateway;
use crate::memory::Memories;
use crate::tools::Tools;

/// In a chat, asks Waypost to choose the agent. No agent can have this name.
pub const AUTO: &str = "auto";

#[derive(Clone)]
pub struct Agents {
    pool: PgPool,
    gateway: Gateway,
    tools: Tools,
    memories: Memories,
}

impl Agents {
    pub fn new(pool: PgPool, gateway: Gateway, tools: Tools, memories: Memories) -> Self {
        Self { pool, gateway, tools, memories }
    }
}
