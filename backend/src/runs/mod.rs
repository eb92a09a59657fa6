//! Runs and their steps. A [`Run`] is the only source of a [`Step`], and the gateway sends nothing without one.

mod follow;
mod keeper;
mod records;
mod run;
mod step;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::{PgConnection, PgPool};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;
use waypost_api::{Parts, RunKind};

pub use self::follow::Event;
pub use self::run::{EarlyEnd, Run};
pub use self::step::{NewStep, Step, StepEnd};
use crate::error::{Error, OnConstraint, Result};
use crate::ledger::{Metrics, Statistics};

#[derive(Clone)]
pub struct Runs {
    pool: PgPool,
    metrics: Arc<Metrics>,
    statistics: Statistics,
    live: Arc<Mutex<HashMap<Uuid, Arc<Live>>>>,
    unfinished: TaskTracker,
    closing: CancellationToken,
}

/// A run of this process, as its followers see it.
#[derive(Default)]
struct Live {
    output: watch::Sender<Parts>,
    stop: CancellationToken,
    /// Fires once the run's end is in Postgres.
    ended: CancellationToken,
}

pub struct NewRun<'a> {
    pub owner: Uuid,
    pub kind: RunKind,
    pub chat: Option<Uuid>,
    pub agent: Option<&'a str>,
    pub route: Option<&'a str>,
}

impl Runs {
    pub fn new(pool: PgPool, metrics: Arc<Metrics>, statistics: Statistics) -> Self {
        Self {
            pool,
            metrics,
            statistics,
            live: Arc::default(),
            unfinished: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    /// Takes a connection, so that a turn and its run can be committed together.
    pub async fn start(&self, connection: &mut PgConnection, new: NewRun<'_>) -> Result<Run> {
        let id = Uuid::now_v7();
        sqlx::query!(
            "INSERT INTO runs (id, owner_id, kind, chat_id, agent, route) VALUES ($1, $2, $3, $4, $5, $6)",
            id,
            new.owner,
            new.kind as _,
            new.chat,
            new.agent,
            new.route
        )
        .execute(connection)
        .await
        .on_constraints(|broken| (broken == "runs_one_turn_at_a_time").then(still_answering))?;
        let live = Arc::<Live>::default();
        self.live.lock().insert(id, live.clone());
        Ok(Run::new(id, new.chat, live, self.clone()))
    }

    /// Stops a run, and waits for its end if it is this process's. A run that has ended stays as it is.
    pub async fn stop(&self, owner: Uuid, id: Uuid) -> Result<()> {
        sqlx::query!("UPDATE runs SET stop_requested = true WHERE id = $1 AND owner_id = $2 RETURNING id", id, owner)
            .fetch_optional(&self.pool)
            .await?
            .ok_or_else(|| Error::not_found("run", id))?;
        if let Some(live) = self.live(id) {
            live.stop.cancel();
            live.ended.cancelled().await;
        }
        Ok(())
    }

    /// Interrupts every run of this process, and waits until each is recorded.
    pub async fn close(&self) {
        self.closing.cancel();
        self.unfinished.close();
        self.unfinished.wait().await;
    }

    fn live(&self, id: Uuid) -> Option<Arc<Live>> {
        self.live.lock().get(&id).cloned()
    }
}

pub fn still_answering() -> Error {
    Error::conflict("This chat is still answering. Wait for the answer, or stop it.")
}

/// The runs of a chat that have not ended.
pub async fn running_in(connection: &mut PgConnection, chat: Uuid) -> sqlx::Result<Vec<(Uuid, RunKind)>> {
    let running =
        sqlx::query!(r#"SELECT id, kind AS "kind: RunKind" FROM runs WHERE chat_id = $1 AND status = 'running'"#, chat);
    running.map(|run| (run.id, run.kind)).fetch_all(connection).await
}

/// Erases what a chat's runs said. Their steps, and so their spend, stay.
pub async fn erase_output(connection: &mut PgConnection, chat: Uuid) -> sqlx::Result<()> {
    sqlx::query!("UPDATE runs SET output = '[]' WHERE chat_id = $1", chat).execute(connection).await?;
    Ok(())
}
