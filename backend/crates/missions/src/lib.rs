//! Missions: a goal that an agent works on with nobody watching. `machine` decides, and `runner` does what it says.

mod control;
mod machine;
mod prompts;
mod record;
mod replies;
mod restore;
mod runner;
mod schedules;
mod timeline;

use std::sync::Arc;

use sqlx::PgPool;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use waypost_agents::Agents;
use waypost_runs::Runs;
use waypost_store::auth::Auth;

pub use self::restore::{PausedWork, pause_restored_work};

#[derive(Clone)]
pub struct Missions {
    pool: PgPool,
    auth: Auth,
    runs: Runs,
    agents: Agents,
    wake: Arc<Notify>,
    closing: CancellationToken,
    /// One for each mission that this process holds.
    tasks: TaskTracker,
}

impl Missions {
    pub fn open(pool: PgPool, auth: Auth, runs: Runs, agents: Agents) -> Self {
        let (wake, closing, tasks) = Default::default();
        let missions = Self {
            pool,
            auth,
            runs,
            agents,
            wake,
            closing,
            tasks,
        };
        tokio::spawn(
            missions
                .closing
                .clone()
                .run_until_cancelled_owned(missions.clone().keep_claiming()),
        );
        missions
    }

    /// Before the runs are closed, so that their end counts as no failure.
    pub fn stop_claiming(&self) {
        self.closing.cancel();
    }

    /// Each lets go of its lease, so that the next start goes on at once.
    pub async fn close(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
