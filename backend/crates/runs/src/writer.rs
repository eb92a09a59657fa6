//! The one task that writes runs and steps. Whatever is asked of it during one commit shares the next, and twice a
//! second it also saves the runs that nobody is waiting for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;
use tokio_util::task::task_tracker::TaskTrackerToken;
use waypost_core::error::{Error, Kind, Result, is_disk_full};
use waypost_ledger::Metrics;
use waypost_store::db::Replica;

use super::rows::{RunRow, Unwritten};
use super::store::{DEAD_AFTER, Store};
use super::{Live, LiveRuns};

const BEAT: Duration = Duration::from_millis(500);
/// A call that ends sooner is written once. With [`BEAT`], this puts any other in Postgres within a second.
const BRIEF: TimeDelta = TimeDelta::milliseconds(200);
const MAX_BATCH: usize = 500;

pub struct Writer {
    queue: mpsc::UnboundedSender<Order>,
    health: Arc<Health>,
}

#[derive(Default)]
struct Health {
    /// Whether the writer's last write failed.
    is_failing: AtomicBool,
    /// Whether some other write has met a full disk. A run that cannot start never reaches the writer.
    is_disk_full: AtomicBool,
}

struct Order {
    run: Arc<Live>,
    done: oneshot::Sender<bool>,
    _unfinished: Option<TaskTrackerToken>,
}

struct Task {
    pool: PgPool,
    replica: Replica,
    store: Option<Store>,
    failed_at: Option<Instant>,
    live: LiveRuns,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
}

impl Writer {
    pub fn start(pool: PgPool, replica: Replica, live: LiveRuns, metrics: Arc<Metrics>) -> Self {
        let (queue, orders) = mpsc::unbounded_channel();
        let health = Arc::<Health>::default();
        let task = Task {
            pool,
            replica,
            store: None,
            failed_at: None,
            live,
            metrics,
            health: health.clone(),
        };
        tokio::spawn(task.run(orders));
        Self { queue, health }
    }

    /// Resolves when the run, as it is now, is committed. That happens whether or not anyone waits.
    pub fn save(
        &self,
        run: &Arc<Live>,
        unfinished: Option<TaskTrackerToken>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (done, saved) = oneshot::channel();
        let _ = self.queue.send(Order {
            run: run.clone(),
            done,
            _unfinished: unfinished,
        });
        async {
            if saved.await == Ok(true) {
                Ok(())
            } else {
                Err(unwritable())
            }
        }
    }

    /// So that no money is spent while it cannot be recorded.
    pub fn require_working(&self) -> Result<()> {
        if self.health.is_failing.load(Ordering::Relaxed) {
            Err(unwritable())
        } else {
            Ok(())
        }
    }

    pub fn require_healthy(&self) -> Result<()> {
        if self.health.is_disk_full.load(Ordering::Relaxed) {
            return Err(unwritable());
        }
        self.require_working()
    }

    pub fn note_full_disk(&self) {
        self.health.is_disk_full.store(true, Ordering::Relaxed);
    }
}

fn unwritable() -> Error {
    Error::new(
        Kind::Unavailable,
        "The ledger cannot be written. Try again in a moment.",
    )
}

impl Task {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Order>) {
        let mut beats = tokio::time::interval(BEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut orders = Vec::new();
        while !self.pool.is_closed() {
            tokio::select! {
                count = queue.recv_many(&mut orders, MAX_BATCH) => match count {
                    0 => break,
                    _ => self.fulfil(&mut orders).await,
                },
                _ = beats.tick() => self.beat().await,
            }
        }
    }

    async fn fulfil(&mut self, orders: &mut Vec<Order>) {
        let mut runs: Vec<_> = orders.iter().map(|order| &order.run).collect();
        runs.sort_unstable_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        let failed = self.write(&runs).await;
        for order in orders.drain(..) {
            let _ = order.done.send(!failed.contains(&order.run.id));
        }
    }

    /// This is also what tries again after a failure, so an outage loses no step.
    async fn beat(&mut self) {
        let (live, young) = (
            self.live.lock().values().cloned().collect::<Vec<_>>(),
            Utc::now() - BRIEF,
        );
        let is_due = |run: &RunRow| run.started_at < young || run.finished_at.is_some();
        let due: Vec<_> = live
            .iter()
            .filter(|run| is_due(&run.record.lock().run))
            .collect();
        for batch in due.chunks(MAX_BATCH) {
            if !self.write(batch).await.is_empty() {
                return;
            }
        }
        let (ours, metrics) = (
            live.iter().map(|run| run.id).collect::<Vec<_>>(),
            self.metrics.clone(),
        );
        // Other replicas were cut off too, and have yet to show that they live.
        let may_judge = self.failed_at.is_none_or(|at| at.elapsed() > DEAD_AFTER);
        let stopped = attempt(self.replica.clone(), async {
            let store = self.store().await?;
            if may_judge {
                store.interrupt_dead(&ours, &metrics).await?;
            }
            store.heartbeat(&ours).await
        });
        match stopped.await {
            Ok(stopped) => {
                self.health.is_failing.store(false, Ordering::Relaxed);
                live.iter()
                    .filter(|run| stopped.contains(&run.id))
                    .for_each(|run| run.stop.cancel());
            }
            Err(error) => return self.fail(&error),
        }
        if self.health.is_disk_full.load(Ordering::Relaxed) {
            self.look_for_room().await;
        }
    }

    /// No request may come to show that a full disk has room again, since a load balancer now avoids this replica.
    async fn look_for_room(&mut self) {
        let trial = attempt(self.replica.clone(), async {
            self.store().await?.try_writing().await
        })
        .await;
        if trial.is_err() {
            self.store = None;
        }
        let is_still_full = trial.is_err_and(|error| is_disk_full(&error));
        self.health
            .is_disk_full
            .store(is_still_full, Ordering::Relaxed);
    }

    /// Gives the runs that could not be written.
    async fn write(&mut self, runs: &[&Arc<Live>]) -> Vec<uuid::Uuid> {
        let changed: Vec<_> = runs
            .iter()
            .filter_map(|run| Some((*run, run.unwritten()?)))
            .collect();
        let (mut failed, mut is_down) = (Vec::new(), false);
        for is_stored in [false, true] {
            let group = || {
                changed
                    .iter()
                    .filter(move |(_, rows)| rows.is_stored == is_stored)
            };
            let batch: Vec<_> = group().map(|(_, rows)| rows).collect();
            let together = batch.is_empty() || (!is_down && self.together(&batch, is_stored).await);
            for (run, rows) in group() {
                let outcome = match (together, is_down) {
                    (true, _) => Outcome::Written,
                    (false, true) => Outcome::Postponed,
                    (false, false) => self.alone(rows).await,
                };
                is_down |= outcome == Outcome::Postponed;
                failed.extend((outcome != Outcome::Written).then_some(run.id));
                self.settle(run, rows, outcome);
            }
        }
        failed
    }

    async fn together(&mut self, batch: &[&Unwritten], is_stored: bool) -> bool {
        let written = attempt(self.replica.clone(), async {
            let store = self.store().await?;
            if is_stored {
                store.update(batch).await
            } else {
                store.insert(batch).await
            }
        });
        written.await.inspect_err(|_| self.store = None).is_ok()
    }

    /// On a new connection, so that one bad row fails no other. A commit whose reply was lost may have gone through.
    async fn alone(&mut self, rows: &Unwritten) -> Outcome {
        let written = attempt(self.replica.clone(), async {
            let store = self.store().await?;
            match rows.is_stored || store.has(rows.run.id).await? {
                true => store.update(&[rows]).await,
                false => store.insert(&[rows]).await,
            }
        });
        match written.await {
            Ok(()) => Outcome::Written,
            Err(error) if is_about_the_row(&error) => {
                tracing::error!(run = %rows.run.id, "a run cannot be recorded: {error}");
                Outcome::Refused
            }
            Err(error) => {
                self.fail(&error);
                Outcome::Postponed
            }
        }
    }

    fn settle(&self, run: &Live, rows: &Unwritten, outcome: Outcome) {
        if outcome == Outcome::Written {
            run.mark_written(rows);
        }
        if rows.run.finished_at.is_some() {
            if outcome != Outcome::Postponed {
                self.live.lock().remove(&run.id);
            }
            run.ended.cancel();
        }
    }

    async fn store(&mut self) -> sqlx::Result<&mut Store> {
        let store = match self.store.take() {
            Some(store) => store,
            None => Store::connect(&self.pool).await?,
        };
        Ok(self.store.insert(store))
    }

    fn fail(&mut self, error: &sqlx::Error) {
        (self.store, self.failed_at) = (None, Some(Instant::now()));
        if !self.health.is_failing.swap(true, Ordering::Relaxed) && !self.pool.is_closed() {
            tracing::warn!(
                "the ledger cannot be written, so calls are refused until it can: {error}"
            );
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Written,
    /// Postgres is unwell.
    Postponed,
    /// It would be refused again.
    Refused,
}

/// So that a Postgres that has fallen silent does not hold the writer for good.
async fn attempt<T>(
    replica: Replica,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    replica
        .unless_away(work)
        .await
        .unwrap_or(Err(sqlx::Error::PoolTimedOut))
}

/// Postgres's classes for bad data, broken constraints and exceeded limits. A run that is there already came with a
/// batch that was given up, and went through late.
fn is_about_the_row(error: &sqlx::Error) -> bool {
    let code = error
        .as_database_error()
        .filter(|cause| cause.constraint() != Some("runs_pkey"))
        .and_then(|cause| cause.code());
    code.is_some_and(|code| {
        ["22", "23", "54"]
            .iter()
            .any(|class| code.starts_with(class))
    })
}
