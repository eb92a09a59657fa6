//! What an eval reads from a run that is still in memory, since a held-out run stores none of it.

use std::collections::BTreeSet;

use waypost_api::{Status, Usd};

use crate::live::RunState;
use crate::rows::StepRow;
use crate::run::Run;

/// What the steps of a run that have ended come to.
pub struct EvalTrace {
    pub spent: Usd,
    /// What limits count: the spend, and an estimate for each step whose tokens are known but have
    /// other prices.
    pub counted: Usd,
    /// How many steps have no known cost.
    pub unpriced_steps: i64,
    /// The models that answered, each with its provider.
    pub models: BTreeSet<String>,
    /// The error of a step that failed, with no later step of its purpose to make up for it.
    pub failure: Option<String>,
    pub language: Option<String>,
    /// The wording of each request.
    pub sent_prompts: Vec<String>,
}

impl Run {
    pub fn trace(&self) -> EvalTrace {
        let state = self.live.state.lock();
        let spend = state.spend();
        let done = state
            .ended_steps()
            .filter(|step| step.status == Status::Done);
        EvalTrace {
            spent: spend.spent,
            counted: spend.counted,
            unpriced_steps: spend.unpriced_steps,
            models: done.map(model_and_provider).collect(),
            failure: lasting_failure(&state),
            language: state.run.language.clone(),
            sent_prompts: state.sent_prompts.clone(),
        }
    }
}

fn lasting_failure(state: &RunState) -> Option<String> {
    let was_tried_again = |step: &StepRow| {
        state
            .ended_steps()
            .any(|later| later.number > step.number && later.purpose == step.purpose)
    };
    let failed = state
        .ended_steps()
        .find(|step| step.status != Status::Done && !was_tried_again(step))?;
    let error = failed.error.as_deref().unwrap_or("It was stopped.");
    Some(format!("{}: {error}", model_and_provider(failed)))
}

fn model_and_provider(step: &StepRow) -> String {
    format!("{} via {}", step.model, step.provider)
}
