//! One run in progress. Its end is recorded however it comes, even as a dropped future.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use parking_lot::Mutex;
use sqlx::types::Json;
use tokio::sync::mpsc;
use tokio_util::task::task_tracker::TaskTrackerToken;
use uuid::Uuid;
use waypost_api::{Dispatch, Part, Parts, Status, Tier, Usd};
use waypost_core::error::{Error, Kind, Result};
use waypost_ledger::Measured;

use super::cap::Cap;
use super::rows::Record;
use super::step::storable_part;
use super::{Delivery, Live, NewRun, NewStep, Runs, Step, switch};

/// A program that takes nothing for this long has left.
const READER_PATIENCE: Duration = Duration::from_secs(300);

pub struct Run {
    pub chat: Option<Uuid>,
    pub(super) caps: Vec<Cap>,
    pub(super) runs: Runs,
    pub(super) live: Arc<Live>,
    /// To the program that waits for a call.
    outlet: Option<mpsc::Sender<Delivery>>,
    unfinished: Option<TaskTrackerToken>,
    kept: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// Any end of a run or a step other than `done`.
#[derive(Debug, Clone, PartialEq)]
pub enum EarlyEnd {
    Failed(Error),
    Stopped,
    /// Stopped by the kill switch.
    Killed,
    Interrupted(String),
}

impl EarlyEnd {
    /// Through no fault of the request.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Error::new(Kind::NoAnswer, message))
    }

    /// The status and error that an outcome is stored as.
    pub(super) fn columns(end: Option<&Self>) -> (Status, Option<&str>) {
        match end {
            None => (Status::Done, None),
            Some(Self::Failed(error)) => (Status::Failed, Some(&error.message)),
            Some(Self::Stopped) => (Status::Stopped, None),
            Some(Self::Killed) => (Status::Stopped, Some(switch::ENGAGED)),
            Some(Self::Interrupted(error)) => (Status::Interrupted, Some(error)),
        }
    }
}

impl From<Error> for EarlyEnd {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<sqlx::Error> for EarlyEnd {
    fn from(error: sqlx::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl From<EarlyEnd> for Error {
    fn from(end: EarlyEnd) -> Self {
        match end {
            EarlyEnd::Failed(error) => error,
            EarlyEnd::Stopped => Self::new(Kind::Unavailable, "The run was stopped."),
            EarlyEnd::Killed => switch::engaged(),
            EarlyEnd::Interrupted(message) => Self::new(Kind::NoAnswer, message),
        }
    }
}

impl Run {
    pub(super) fn new(
        runs: Runs,
        new: &NewRun<'_>,
        caps: Vec<Cap>,
        record: Record,
        keeps_output: bool,
        outlet: Option<mpsc::Sender<Delivery>>,
    ) -> Self {
        let live = Arc::new(Live {
            id: record.run.id,
            owner: new.by.id,
            kind: new.kind,
            keeps_output,
            record: Mutex::new(record),
            output: Default::default(),
            stop: Default::default(),
            is_killed: Default::default(),
            ended: Default::default(),
        });
        let mut all = runs.0.live.lock();
        all.insert(live.id, live.clone());
        runs.apply_switch(&live);
        drop(all);
        let unfinished = Some(runs.0.unfinished.token());
        Self {
            chat: new.chat,
            caps,
            runs,
            live,
            outlet,
            unfinished,
            kept: OnceLock::new(),
        }
    }

    pub fn id(&self) -> Uuid {
        self.live.id
    }

    pub fn owner(&self) -> Uuid {
        self.live.owner
    }

    /// What a driver keeps from step to step. It goes when the run does. There is room for one type.
    pub fn kept<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.kept
            .get_or_init(|| Arc::new(T::default()))
            .clone()
            .downcast()
            .unwrap_or_default()
    }

    /// Records the next step before its request is sent, unless the run has been halted or a cap has no room for it.
    pub async fn step<'a>(&'a self, new: NewStep<'a>) -> Result<Step<'a>, EarlyEnd> {
        if self.is_over_allowance() {
            self.stop();
        }
        self.require_going()?;
        let reservation = match new.estimate {
            Some(amount) if amount > Usd::ZERO => Some(self.reserve(amount).await?),
            _ => None,
        };
        Ok(Step::begin(self, new, reservation).await?)
    }

    pub fn stop(&self) {
        self.live.stop.cancel();
    }

    pub fn require_going(&self) -> Result<(), EarlyEnd> {
        self.halt().map_or(Ok(()), Err)
    }

    /// For work whose failure the run can get past. Gives that as a sentence, and passes only a halt on.
    pub fn can_do_without<T>(
        &self,
        outcome: Result<T, EarlyEnd>,
    ) -> Result<Result<T, String>, EarlyEnd> {
        self.require_going()?;
        Ok(outcome.map_err(|end| Error::from(end).message))
    }

    pub fn has_failed_on(&self, provider: &str, model: &str) -> bool {
        let record = self.live.record.lock();
        record.steps.iter().any(|step| {
            step.provider_ok == Some(false) && (&*step.provider, &*step.model) == (provider, model)
        })
    }

    pub fn last_finish(&self) -> Option<waypost_api::Finish> {
        self.live.record.lock().steps.last()?.finish
    }

    pub fn output(&self) -> Parts {
        self.live.output.borrow().clone()
    }

    /// Adds what no model said: results, notices and citations.
    pub async fn emit(&self, parts: Vec<Part>) -> Result<(), EarlyEnd> {
        self.add_output(parts.iter().cloned().map(storable_part));
        self.unless_halted(self.deliver(Delivery::Parts(parts)))
            .await
    }

    pub fn note_recalled(&self, memories: Vec<Uuid>) {
        self.live.record.lock().run.recalled = Some(memories);
    }

    pub fn note_dispatch(&self, dispatch: Dispatch) {
        let row = &mut self.live.record.lock().run;
        (row.agent, row.dispatch) = (Some(dispatch.agent.clone()), Some(Json(dispatch)));
    }

    pub fn note_tier(&self, tier: Tier, reason: String) {
        let row = &mut self.live.record.lock().run;
        (row.tier, row.tier_reason) = (Some(tier), Some(reason));
    }

    pub fn note_route(&self, route: &str) {
        self.live.record.lock().run.route = Some(route.to_owned());
    }

    pub fn note_language(&self, code: Option<&str>) {
        self.live.record.lock().run.language = code.map(str::to_owned);
    }

    pub async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Result<T, EarlyEnd> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            end = self.halted() => Err(end),
        }
    }

    pub fn keeps_output(&self) -> bool {
        self.live.keeps_output
    }

    pub(super) fn add_output(&self, parts: impl IntoIterator<Item = Part>) {
        self.live
            .output
            .send_modify(|output| parts.into_iter().for_each(|part| output.push(part)));
    }

    pub(super) fn is_call(&self) -> bool {
        self.outlet.is_some()
    }

    pub(super) async fn deliver(&self, delivery: Delivery) {
        if let Some(outlet) = &self.outlet
            && outlet
                .send_timeout(delivery, READER_PATIENCE)
                .await
                .is_err()
        {
            self.stop();
            // What was not delivered must not pass for the reply. The halt ends this wait.
            std::future::pending().await
        }
    }

    /// A call pays for one commit, at its end. Any other run is committed at each step.
    pub(super) async fn save_progress(&self) -> Result<()> {
        if self.is_call() {
            Ok(())
        } else {
            self.runs.0.writer.save(&self.live, None).await
        }
    }

    /// Resolves when someone stops the run, or the server shuts down.
    pub async fn halted(&self) -> EarlyEnd {
        tokio::select! {
            () = self.live.stop.cancelled() => {}
            () = self.runs.0.closing.cancelled() => {}
        }
        self.halt().unwrap_or(EarlyEnd::Stopped)
    }

    fn halt(&self) -> Option<EarlyEnd> {
        if self.live.stop.is_cancelled() {
            return Some(if self.live.is_killed.load(Ordering::Acquire) {
                EarlyEnd::Killed
            } else {
                EarlyEnd::Stopped
            });
        }
        self.runs
            .0
            .closing
            .is_cancelled()
            .then(|| EarlyEnd::Interrupted("The server was shut down.".to_owned()))
    }

    /// Gives the outcome back once it is committed.
    pub async fn finish(mut self, outcome: Result<(), EarlyEnd>) -> Result<()> {
        self.end(outcome.as_ref().err()).await?;
        Ok(outcome?)
    }

    /// A step that is still open stays unpriced, and caps count its estimate: the provider may well have charged for it.
    fn end(&mut self, end: Option<&EarlyEnd>) -> impl Future<Output = Result<()>> + use<> {
        let mut record = self.live.record.lock();
        let payers = record.payers();
        for step in record
            .steps
            .iter_mut()
            .filter(|step| step.status == Status::Running)
        {
            step.status = Status::Interrupted;
            self.runs.0.tally.add(
                payers.clone(),
                step.started_at,
                step.estimate_usd.unwrap_or_default(),
            );
            self.runs.0.metrics.count_step(
                &step.provider,
                &step.model,
                step.purpose,
                step.status,
                &Measured::default(),
            );
        }
        let (status, error) = EarlyEnd::columns(end);
        (record.run.status, record.run.error) = (status, error.map(waypost_core::field::storable));
        record.run.finished_at = Some(Utc::now());
        record.run.priced_usd = Some(record.steps.iter().filter_map(|step| step.cost_usd).sum());
        self.runs.0.telemetry.report(&record);
        drop(record);
        self.runs.0.writer.save(&self.live, self.unfinished.take())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.unfinished.is_some() {
            drop(self.end(Some(&EarlyEnd::Interrupted(
                "The work was abandoned before it ended.".to_owned(),
            ))));
        }
    }
}
