//! Tries a route's entries in turn. This is the one layer that tries again, and only before any content.

use waypost_api::{ModelKind, Provider, Purpose, Reason};

use super::Gateway;
use super::drivers::{Broken, Cause, Fault, NotOpened, Report, Target};
use crate::prompt::Prompt;
use crate::runs::{EarlyEnd, NewStep, Run, Step, StepEnd};
use crate::secrets::Secret;

/// Why an attempt gave no whole answer.
pub(super) enum Miss {
    /// Nothing was said, so another entry may still answer.
    NotOpened(Fault),
    /// Something was said, or the run was halted. Nothing may follow.
    Ended(EarlyEnd),
}

impl Gateway {
    /// Streams one reply into the run's output.
    pub async fn ask(&self, run: &Run, route: &str, purpose: Purpose, prompt: &Prompt) -> Result<(), EarlyEnd> {
        let catalog = self.catalog.get();
        let mut failures = Vec::new();
        for (provider, model) in catalog.try_order(route, ModelKind::Chat).map_err(EarlyEnd::Failed)? {
            let reason = if failures.is_empty() { Reason::WrittenOrder } else { Reason::Failover };
            let step =
                run.step(NewStep { purpose, reason, route: Some(route), provider: &provider.name, model }).await?;
            let fault = match self.attempt(step, provider, None, prompt).await {
                Ok(_) => return Ok(()),
                Err(Miss::Ended(end)) => return Err(end),
                Err(Miss::NotOpened(fault)) => fault,
            };
            failures.push(format!("{} via {}: {fault}", model.id, provider.name));
            if !fault.cause.is_providers_own() {
                break;
            }
        }
        Err(EarlyEnd::Failed(format!("The route “{route}” gave no answer. {}", failures.join(" "))))
    }

    /// Spends one step on one request, and records how it ended.
    pub(super) async fn attempt(
        &self,
        mut step: Step<'_>,
        provider: &Provider,
        pasted: Option<&Secret>,
        prompt: &Prompt,
    ) -> Result<Report, Miss> {
        let run = step.run();
        let mut report = Report::default();
        let exchange = async {
            let target = self.target(provider, pasted).await.map_err(Miss::NotOpened)?;
            let opened = self.drivers.open(&target, &mut step, prompt, &mut report).await;
            let opened = opened.map_err(|NotOpened(fault)| Miss::NotOpened(fault))?;
            let relayed = opened.relay(&step, &mut report).await;
            relayed.map_err(|Broken(fault)| Miss::Ended(EarlyEnd::Interrupted(fault.to_string())))
        };
        let outcome = tokio::select! {
            outcome = exchange => outcome,
            end = run.halted() => Err(Miss::Ended(end)),
        };

        let (early, refused) = match &outcome {
            Ok(()) => (None, false),
            Err(Miss::NotOpened(fault)) if step.is_probe() && fault.cause == Cause::OutputLimit => {
                (None, fault.refused)
            }
            Err(Miss::NotOpened(fault)) => (Some(EarlyEnd::Failed(fault.to_string())), fault.refused),
            Err(Miss::Ended(end)) => (Some(end.clone()), false),
        };
        let end = StepEnd { early: early.as_ref(), finish: report.finish, usage: report.usage, refused };
        step.finish(end).await.map_err(|error| Miss::Ended(error.into()))?;
        match outcome {
            Err(miss) if early.is_some() => Err(miss),
            _ => Ok(report),
        }
    }

    pub(super) async fn target<'a>(
        &'a self,
        provider: &'a Provider,
        pasted: Option<&Secret>,
    ) -> Result<Target<'a>, Fault> {
        let key = match (pasted, &provider.credential_ref) {
            (Some(key), _) => Some(key.clone()),
            (None, Some(reference)) => Some(self.secrets.resolve(reference).await.map_err(Fault::no_key)?),
            (None, None) => None,
        };
        Ok(Target { provider, quirks: self.presets.of(provider).map(|preset| &preset.quirks), key })
    }
}
