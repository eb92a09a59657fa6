//! The state of the eval service. Its methods are in `sets`, `runner`, `results` and `liveness`.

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

/// Stores sets of cases, runs evals on them, and keeps the results.
#[derive(Clone)]
pub struct Evals {
    pub(crate) pool: PgPool,
    pub(crate) runs: Runs,
    pub(crate) gateway: Gateway,
    pub(crate) knowledge: Knowledge,
    pub(crate) decisions: Decisions,
    pub(crate) agents: Agents,
    /// The evals that are running on this replica.
    pub(crate) running: Arc<Mutex<HashMap<Uuid, EvalHandle>>>,
    pub(crate) tasks: TaskTracker,
}

/// Controls an eval that is running on this replica.
#[derive(Clone, Default)]
pub(crate) struct EvalHandle {
    /// Cancelling this token asks the eval to stop.
    pub stop: CancellationToken,
    /// The runner cancels this token when it has finished.
    pub ended: CancellationToken,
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

    /// Waits for the running evals. Close `Runs` first, so that each has only its end to record.
    pub async fn close(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
