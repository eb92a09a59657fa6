//! Missions: goals that an agent works on with nobody watching, and the schedules that start them.
//!
//! `machine` decides what a mission does next, and does no IO. `runner` leases missions, `stage`
//! does one run of each, and `events` commits the result. A mission's state changes only by an
//! event under its row's lock, and nothing that it needs to go on is held only in memory.

mod control;
mod cron;
mod events;
mod lease;
mod machine;
mod prompts;
mod record;
mod replies;
mod restore;
mod runner;
mod schedules;
mod stage;
mod start;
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
    /// Makes the runner look for work at once, without waiting for its next poll.
    wake: Arc<Notify>,
    closing: CancellationToken,
    /// There is one task for each mission that this process has leased.
    tasks: TaskTracker,
}

impl Missions {
    /// Starts the runner.
    pub fn open(pool: PgPool, auth: Auth, runs: Runs, agents: Agents) -> Self {
        let missions = Self {
            pool,
            auth,
            runs,
            agents,
            wake: Arc::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        };
        let runner = missions.clone().keep_claiming();
        tokio::spawn(missions.closing.clone().run_until_cancelled_owned(runner));
        missions
    }

    /// Stops the runner. Call it before the runs are closed, so that their end is not a failure.
    pub fn stop_claiming(&self) {
        self.closing.cancel();
    }

    /// Waits until every lease is released, so that the next process can go on at once.
    pub async fn close(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
