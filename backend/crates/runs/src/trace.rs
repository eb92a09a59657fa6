//! What can be read from a run that is still in memory. An eval needs that, since a held-out run stores none of it.

use std::collections::BTreeSet;

use waypost_api::{RunKind, Status, Usd};

use super::Run;

pub struct Trace {
    pub spent: Usd,
    /// What limits count: the spend, and an estimate for each step whose tokens are known but have other prices.
    pub counted: Usd,
    pub unpriced: i64,
    /// Those that answered.
    pub models: BTreeSet<String>,
    /// Of a step that failed, with no later one of its purpose to make up for it.
    pub failure: Option<String>,
    pub language: Option<String>,
    /// The wording of each request.
    pub sent: Vec<String>,
}

impl Run {
    pub fn is_eval(&self) -> bool {
        matches!(self.live.kind, RunKind::Eval | RunKind::HeldOut)
    }

    pub fn trace(&self) -> Trace {
        let record = self.live.record.lock();
        let ended = || {
            record
                .steps
                .iter()
                .filter(|step| step.status != Status::Running)
        };
        let is_last = |number: i32, purpose| {
            ended().all(|later| later.number <= number || later.purpose != purpose)
        };
        let failed =
            ended().find(|step| step.status != Status::Done && is_last(step.number, step.purpose));
        let with_usage = ended().filter(|step| step.output_tokens.is_some());
        let estimated: Usd = with_usage.filter_map(|step| step.estimate_usd).sum();
        let spent: Usd = ended().filter_map(|step| step.cost_usd).sum();
        Trace {
            spent,
            counted: Usd(spent.0 + estimated.0),
            unpriced: ended().filter(|step| step.cost_usd.is_none()).count() as i64,
            models: ended()
                .filter(|step| step.status == Status::Done)
                .map(|step| format!("{} via {}", step.model, step.provider))
                .collect(),
            failure: failed.map(|step| {
                format!(
                    "{} via {}: {}",
                    step.model,
                    step.provider,
                    step.error.as_deref().unwrap_or("It was stopped.")
                )
            }),
            language: record.run.language.clone(),
            sent: record.sent.clone(),
        }
    }
}
