//! Agents: the profiles that answer in a chat, and how one answers.

mod answer;
mod check;
mod profiles;

use sqlx::PgPool;

pub use self::profiles::answering;
use crate::gateway::Gateway;

/// In a chat, asks Waypost to choose the agent. No agent can have this name.
pub const AUTO: &str = "auto";

#[derive(Clone)]
pub struct Agents {
    pool: PgPool,
    gateway: Gateway,
}

impl Agents {
    pub fn new(pool: PgPool, gateway: Gateway) -> Self {
        Self { pool, gateway }
    }
}
