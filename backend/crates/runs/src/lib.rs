//! Runs and their steps. A [`Run`] is the only source of a [`Step`], and the gateway sends nothing without one.

mod allowance;
mod call;
mod cap;
mod erase;
mod follow;
mod records;
mod rows;
mod run;
mod step;
mod store;
mod switch;
mod telemetry;
mod trace;
mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use chrono::Utc;
use parking_lot::Mutex;
use sqlx::{PgConnection, PgPool};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;
use waypost_api::{Parts, RunKind, Usd};
use waypost_core::error::{Error, OnConstraint, Result, is_disk_full};
use waypost_ledger::{Metrics, Statistics, Tally};
use waypost_store::auth::Caller;
use waypost_store::db::Replica;

pub use self::allowance::Allowance;
pub use self::call::{Delivery, Listener, Summary};
use self::cap::Cap;
pub use self::erase::{erase_text, erase_text_of_chat};
pub use self::follow::Event;
use self::rows::Record;
pub use self::run::{EarlyEnd, Run};
pub use self::step::{NewStep, Step, StepEnd};
pub use self::store::DEAD_AFTER;
use self::telemetry::Telemetry;
pub use self::trace::Trace;
use self::writer::Writer;

/// How often to look at a run that another process holds, or held.
const POLL: Duration = Duration::from_millis(250);
/// How far a cap can lag behind what other replicas have spent.
const TALLY_LAG: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Runs(Arc<Shared>);

struct Shared {
    pool: PgPool,
    metrics: Arc<Metrics>,
    statistics: Statistics,
    tally: Tally,
    telemetry: Telemetry,
    live: LiveRuns,
    writer: Writer,
    switch: switch::Switch,
    /// Holds up a shutdown until every end is recorded.
    unfinished: TaskTracker,
    closing: CancellationToken,
}

/// The runs of this process whose end is not in Postgres yet.
type LiveRuns = Arc<Mutex<HashMap<Uuid, Arc<Live>>>>;

/// A run of this process, as the writer and its followers see it.
struct Live {
    id: Uuid,
    owner: Uuid,
    kind: RunKind,
    /// Whether its output is stored and shown. If not, it exists only while the run does.
    keeps_output: bool,
    record: Mutex<Record>,
    output: watch::Sender<Parts>,
    stop: CancellationToken,
    /// Whether it was the kill switch that stopped it.
    is_killed: AtomicBool,
    /// Fires once the run's end has been written, or could not be.
    ended: CancellationToken,
}

pub struct NewRun<'a> {
    pub by: &'a Caller,
    pub kind: RunKind,
    pub chat: Option<Uuid>,
    pub agent: Option<&'a str>,
    pub route: Option<&'a str>,
}

impl Runs {
    pub async fn open(
        pool: PgPool,
        replica: Replica,
        metrics: Arc<Metrics>,
        statistics: Statistics,
    ) -> anyhow::Result<Self> {
        let (live, tally, telemetry) = (
            LiveRuns::default(),
            Tally::default(),
            Telemetry::from_environment()?,
        );
        tally.catch_up(&pool, Utc::now(), HashSet::new).await?;
        let writer = Writer::start(pool.clone(), replica, live.clone(), metrics.clone());
        let (switch, unfinished, closing) = Default::default();
        let runs = Self(Arc::new(Shared {
            pool,
            metrics,
            statistics,
            tally,
            telemetry,
            live,
            writer,
            switch,
            unfinished,
            closing,
        }));
        runs.reload().await?;
        Ok(runs)
    }

    pub async fn keep_tally(&self) {
        loop {
            tokio::time::sleep(TALLY_LAG).await;
            let _ = self
                .0
                .tally
                .catch_up(&self.0.pool, Utc::now(), || self.payers_of_live_runs())
                .await;
        }
    }

    fn payers_of_live_runs(&self) -> HashSet<Uuid> {
        let live: Vec<_> = self.0.live.lock().values().cloned().collect();
        live.iter()
            .flat_map(|run| run.record.lock().payers())
            .collect()
    }

    /// Takes a connection, so that a turn and its run can be committed together.
    pub async fn start(&self, connection: &mut PgConnection, new: NewRun<'_>) -> Result<Run> {
        let caps = Cap::all_of(new.by);
        if new.kind != RunKind::Command {
            self.require_room(&caps)?;
        }
        let mut record = Record::new(&new);
        sqlx::query!("INSERT INTO runs SELECT ($1::runs).*", &record.run as _)
            .execute(connection)
            .await
            .inspect_err(|error| {
                if is_disk_full(error) {
                    self.note_full_disk();
                }
            })
            .on_constraints(|broken| (broken == "runs_one_turn_at_a_time").then(still_answering))?;
        record.is_stored = true;
        // What a memory run says is a second copy of facts that must be forgettable.
        Ok(Run::new(
            self.clone(),
            &new,
            caps,
            record,
            !matches!(new.kind, RunKind::Memory | RunKind::HeldOut),
            None,
        ))
    }

    pub async fn start_alone(&self, new: NewRun<'_>) -> Result<Run> {
        self.start(&mut *self.0.pool.acquire().await?, new).await
    }

    /// Stops a run, and waits for its end. A run that has ended stays as it is.
    pub async fn stop(&self, owner: Uuid, id: Uuid) -> Result<()> {
        if let Some(live) = self.live(id).filter(|live| live.owner == owner) {
            live.stop.cancel();
            live.ended.cancelled().await;
            return Ok(());
        }
        let ask = || {
            sqlx::query_scalar!(
                r#"UPDATE runs SET stop_requested = true WHERE id = $1 AND owner_id = $2 RETURNING status = 'running' AS "goes_on!""#,
                id,
                owner
            )
        };
        // Its replica sees that with its next heartbeat. If that has died, the run is soon marked as interrupted.
        let deadline = tokio::time::Instant::now() + DEAD_AFTER * 2;
        while ask()
            .fetch_optional(&self.0.pool)
            .await?
            .ok_or_else(|| Error::not_found("run", id))?
            && tokio::time::Instant::now() < deadline
        {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Fails while steps cannot be committed, or while the database's disk is full.
    pub fn require_writable_ledger(&self) -> Result<()> {
        self.0.writer.require_healthy()
    }

    /// The ledger counts as unwritable from now until the writer finds that the disk has room again.
    pub fn note_full_disk(&self) {
        self.0.writer.note_full_disk();
    }

    /// Resolves when no run of this process is under way.
    pub async fn drained(&self) {
        self.0.unfinished.close();
        self.0.unfinished.wait().await;
    }

    /// Interrupts every run of this process, and waits until each is recorded.
    pub async fn close(&self) {
        self.0.closing.cancel();
        self.drained().await;
        self.0.telemetry.close().await;
    }

    fn live(&self, id: Uuid) -> Option<Arc<Live>> {
        self.0.live.lock().get(&id).cloned()
    }
}

pub fn still_answering() -> Error {
    Error::conflict("This chat is still answering. Wait for the answer, or stop it.")
}

/// The runs of a chat that have not ended.
pub async fn running_in(
    connection: &mut PgConnection,
    chat: Uuid,
) -> sqlx::Result<Vec<(Uuid, RunKind)>> {
    let running = sqlx::query!(
        r#"SELECT id, kind AS "kind: RunKind" FROM runs WHERE chat_id = $1 AND status = 'running'"#,
        chat
    );
    running
        .map(|run| (run.id, run.kind))
        .fetch_all(connection)
        .await
}

/// With the number of steps that it leaves out.
pub async fn cost_of_chat(pool: &PgPool, chat: Uuid) -> sqlx::Result<(Usd, i64)> {
    let total = sqlx::query!(
        r#"SELECT coalesce(sum(cost_usd), 0) AS "spent!: Usd", count(*) - count(cost_usd) AS "unpriced!"
           FROM runs JOIN steps ON run_id = id WHERE chat_id = $1 AND steps.status <> 'running'"#,
        chat
    );
    total
        .map(|total| (total.spent, total.unpriced))
        .fetch_one(pool)
        .await
}
