//! Defines [`Decisions`]. The other modules add its methods.

use sqlx::PgPool;
use waypost_gateway::Gateway;
use waypost_runs::Runs;

/// The shared handle through which decisions are made and read. It is cheap to clone.
#[derive(Clone)]
pub struct Decisions {
    pub(crate) pool: PgPool,
    pub(crate) runs: Runs,
    pub(crate) gateway: Gateway,
}

impl Decisions {
    pub fn new(pool: PgPool, runs: Runs, gateway: Gateway) -> Self {
        Self {
            pool,
            runs,
            gateway,
        }
    }
}
