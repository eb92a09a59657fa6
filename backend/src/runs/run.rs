//! One run in progress. Its end is recorded however it comes, even as a dropped future.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use sqlx::PgConnection;
use sqlx::types::Json;
use tokio_util::task::task_tracker::TaskTrackerToken;
use uuid::Uuid;
use waypost_api::{Part, Parts, Purpose, Status};

use super::{Live, NewStep, Runs, Step};
use crate::error::Error;
use crate::ledger::Measured;

pub struct Run {
    pub(super) id: Uuid,
    pub chat: Option<Uuid>,
    pub(super) runs: Runs,
    live: Arc<Live>,
    steps: AtomicI32,
    /// Holds up a shutdown until the end is recorded.
    unfinished: Option<TaskTrackerToken>,
}

/// Any end of a run or a step other than `done`.
#[derive(Debug, Clone, PartialEq)]
pub enum EarlyEnd {
    Failed(String),
    Stopped,
    Interrupted(String),
}

impl EarlyEnd {
    /// The status and error that an outcome is stored as.
    pub(super) fn columns(end: Option<&Self>) -> (Status, Option<&str>) {
        match end {
            None => (Status::Done, None),
            Some(Self::Failed(error)) => (Status::Failed, Some(error)),
            Some(Self::Stopped) => (Status::Stopped, None),
            Some(Self::Interrupted(error)) => (Status::Interrupted, Some(error)),
        }
    }

    pub fn message(&self) -> &str {
        Self::columns(Some(self)).1.unwrap_or("It was stopped.")
    }
}

impl From<sqlx::Error> for EarlyEnd {
    fn from(error: sqlx::Error) -> Self {
        Self::Failed(Error::from(error).message)
    }
}

impl Run {
    pub(super) fn new(id: Uuid, chat: Option<Uuid>, live: Arc<Live>, runs: Runs) -> Self {
        Self { id, chat, live, steps: AtomicI32::new(0), unfinished: Some(runs.unfinished.token()), runs }
    }

    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Records the next step before its request is sent, unless the run has been halted.
    pub async fn step<'a>(&'a self, new: NewStep<'a>) -> Result<Step<'a>, EarlyEnd> {
        match self.halt() {
            Some(end) => Err(end),
            None => Ok(Step::begin(self, self.steps.fetch_add(1, Ordering::Relaxed) + 1, new).await?),
        }
    }

    pub fn output(&self) -> Parts {
        self.live.output.borrow().clone()
    }

    pub(super) fn emit(&self, part: Part) {
        self.live.output.send_modify(|output| output.push(part));
    }

    /// Resolves when someone stops the run, or the server shuts down.
    pub async fn halted(&self) -> EarlyEnd {
        tokio::select! {
            () = self.live.stop.cancelled() => {}
            () = self.runs.closing.cancelled() => {}
        }
        self.halt().unwrap_or(EarlyEnd::Stopped)
    }

    fn halt(&self) -> Option<EarlyEnd> {
        if self.live.stop.is_cancelled() {
            return Some(EarlyEnd::Stopped);
        }
        self.runs.closing.is_cancelled().then(|| EarlyEnd::Interrupted("The server was shut down.".to_owned()))
    }

    pub async fn finish(mut self, outcome: Result<(), EarlyEnd>) {
        self.end(outcome.err());
        self.live.ended.cancelled().await;
    }

    fn end(&mut self, end: Option<EarlyEnd>) {
        let Some(unfinished) = self.unfinished.take() else { return };
        let (id, runs, live, output) = (self.id, self.runs.clone(), self.live.clone(), self.output());
        tokio::spawn(async move {
            if let Err(error) = runs.record_end(id, end.as_ref(), &output).await {
                // Its heartbeat stops now, so the keeper marks it interrupted once Postgres is back.
                tracing::error!(run = %id, "the end of a run could not be recorded: {error}");
            }
            runs.live.lock().remove(&id);
            live.ended.cancel();
            drop(unfinished);
        });
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.end(Some(EarlyEnd::Interrupted("The work was abandoned before it ended.".to_owned())));
    }
}

impl Runs {
    async fn record_end(&self, id: Uuid, end: Option<&EarlyEnd>, output: &Parts) -> sqlx::Result<()> {
        let (status, error) = EarlyEnd::columns(end);
        let mut tx = self.pool.begin().await?;
        sqlx::query!(
            "UPDATE runs SET status = $2, error = $3, output = $4, finished_at = now()
             WHERE id = $1 AND status = 'running'",
            id,
            status as _,
            error,
            Json(output) as _
        )
        .execute(&mut *tx)
        .await?;
        self.interrupt_open_steps(&mut tx, &[id]).await?;
        tx.commit().await
    }

    /// Their cost stays unknown: the provider may well have charged for them.
    pub(super) async fn interrupt_open_steps(&self, tx: &mut PgConnection, runs: &[Uuid]) -> sqlx::Result<()> {
        let steps = sqlx::query!(
            r#"UPDATE steps SET status = 'interrupted' WHERE run_id = ANY($1) AND status = 'running'
               RETURNING provider, model, purpose AS "purpose: Purpose""#,
            runs
        );
        for step in steps.fetch_all(tx).await? {
            self.metrics.count_step(
                &step.provider,
                &step.model,
                step.purpose,
                Status::Interrupted,
                &Measured::default(),
            );
        }
        Ok(())
    }
}
