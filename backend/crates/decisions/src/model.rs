//! Sends questions to the decision model. Every decision passes through here, so that each outage
//! and each change of the model's version is recorded.

use std::time::Instant;

use uuid::Uuid;
use waypost_api::Decided;
use waypost_core::error::{Error, Kind};
use waypost_gateway::DecisionAnswers;
use waypost_protocols::Questions;
use waypost_runs::EarlyEnd;

use crate::run::DecisionContext;
use crate::service::Decisions;

impl Decisions {
    /// Asks the model, and returns the decision's metadata and the answers. `batch_sizes` says how
    /// many of the questions go into each request.
    pub(crate) async fn ask_model(
        &self,
        context: DecisionContext<'_>,
        questions: &Questions,
        batch_sizes: Vec<usize>,
    ) -> Result<(Decided, DecisionAnswers), EarlyEnd> {
        let run = context.run;
        run.require_not_halted()?;
        let decider = self.gateway.decider()?;

        let started = Instant::now();
        let request = async {
            decider.require_can_answer(questions)?;
            self.gateway
                .decide(run, &decider, context.purpose, questions, batch_sizes)
                .await
        };
        let outcome = request.await;
        let latency_ms = started.elapsed().as_millis().try_into().unwrap_or(i64::MAX);

        if let Err(EarlyEnd::Failed(error)) = &outcome
            && is_outage(error)
        {
            self.record_outage(&decider, &error.message).await?;
        }
        let answered = outcome?;
        self.record_success(&decider, &answered.version).await?;

        let about = Decided {
            id: Uuid::now_v7(),
            run_id: run.id(),
            model: answered.version.clone(),
            calibrated: decider.is_calibrated(),
            latency_ms,
        };
        Ok((about, answered))
    }
}

/// An error that blames a field, such as a state that is too long, concerns only one caller. It
/// does not count as an outage.
fn is_outage(error: &Error) -> bool {
    error.kind == Kind::Undecided && error.field.is_none()
}
