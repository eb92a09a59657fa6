//! Starts and finishes the run of a decision that is not part of any larger run.

use uuid::Uuid;
use waypost_api::{DECIDE_ROUTE, Purpose, RunKind};
use waypost_core::error::{Error, Kind, Result};
use waypost_runs::{EarlyEnd, NewRun, Run};
use waypost_store::auth::Caller;

use crate::service::Decisions;

/// The run that a decision belongs to, who asks for it, and why.
#[derive(Clone, Copy)]
pub struct DecisionContext<'a> {
    pub run: &'a Run,
    pub by: &'a Caller,
    pub purpose: Purpose,
    /// The record lists the decision under this name.
    pub name: &'a str,
}

/// The outcome of a decision, with the id of its run. A function that returns
/// `Result<FinishedRun<T>>` returns the outer error only if it started no run.
pub struct FinishedRun<T> {
    pub run: Uuid,
    pub outcome: Result<T>,
}

impl Decisions {
    /// Starts a run for one decision. End it with [`finish_run`].
    pub async fn start_run(&self, caller: &Caller) -> Result<Run> {
        let new_run = NewRun {
            by: caller,
            kind: RunKind::Decision,
            chat: None,
            agent: None,
            route: Some(DECIDE_ROUTE),
        };
        self.runs.start_alone(new_run).await
    }
}

/// Records the end of a decision's run, and returns its outcome.
pub async fn finish_run<T>(run: Run, outcome: Result<T, EarlyEnd>) -> FinishedRun<T> {
    let id = run.id();
    let end = match &outcome {
        Ok(_) => Ok(()),
        Err(early_end) => Err(early_end.clone()),
    };
    let outcome = match run.finish(end).await {
        Ok(()) => outcome.map_err(Error::from),
        Err(error) => Err(error),
    };
    FinishedRun {
        run: id,
        outcome: outcome.map_err(outage_as_undecided),
    }
}

/// Gives one kind to every error that only keeps a decision from being made at present, including
/// the kill switch, so that a caller has one case to handle.
fn outage_as_undecided(mut error: Error) -> Error {
    if matches!(
        error.kind,
        Kind::KillSwitch | Kind::NoAnswer | Kind::Unavailable | Kind::DiskFull
    ) {
        error.kind = Kind::Undecided;
    }
    error
}
