//! Evals: suites of cases, run through the code that serves real messages, and checked by code.

mod answers;
mod checks;
mod file;
mod fitness;
mod judgments;
mod liveness;
mod results;
mod runner;
mod sets;
mod statistics;
mod suites;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;
use waypost_agents::Agents;
use waypost_decisions::Decisions;
use waypost_gateway::Gateway;
use waypost_knowledge::Knowledge;
use waypost_runs::Runs;

#[derive(Clone)]
pub struct Evals {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
    knowledge: Knowledge,
    decisions: Decisions,
    agents: Agents,
    running: Arc<Mutex<HashMap<Uuid, Handle>>>,
    tasks: TaskTracker,
}

#[derive(Clone, Default)]
struct Handle {
    stop: CancellationToken,
    ended: CancellationToken,
}

impl Evals {
    pub fn new(
        pool: PgPool,
        runs: Runs,
        gateway: Gateway,
        knowledge: Knowledge,
        decisions: Decisions,
        agents: Agents,
    ) -> Self {
        Self {
            pool,
            runs,
            gateway,
            knowledge,
            decisions,
            agents,
            running: Arc::default(),
            tasks: TaskTracker::new(),
        }
    }

    /// Once the runs are closed, each eval has only its end left to record.
    pub async fn close(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
