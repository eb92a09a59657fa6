//! One step spent on one request, and what its end says about the cost and about the provider.

use std::time::Duration;

use futures_util::future::OptionFuture;
use waypost_api::Provider;
use waypost_runs::{EarlyEnd, Step, StepEnd};

use super::draft::PastedKeys;
use super::drivers::{Broken, Cause, Fault, Keys, NotOpened, Report, Target};
use super::{Gateway, Request, ownership, presets};

/// Why an attempt gave no whole answer.
pub(super) enum Miss {
    /// Nothing was said, so another entry may still answer.
    NotOpened(Fault),
    /// Something was said, or the run was halted. Nothing may follow.
    Ended(EarlyEnd),
}

impl Gateway {
    /// `limit` is for the whole of an aside, whose content nobody has seen when it runs out.
    pub(super) async fn attempt(
        &self,
        mut step: Step<'_>,
        provider: &Provider,
        pasted: &PastedKeys,
        request: Request<'_>,
        limit: Option<Duration>,
    ) -> Result<Report, Miss> {
        let run = step.run();
        step.note_sent(|| request.wording());
        let mut report = Report::default();
        let mut broke_off = false;
        let exchange = async {
            let target = self
                .target(provider, pasted)
                .await
                .map_err(Miss::NotOpened)?;
            let opened = self
                .drivers
                .open(&target, &mut step, request, &mut report)
                .await;
            let opened = opened.map_err(|NotOpened(fault)| Miss::NotOpened(fault))?;
            let relayed = opened.relay(&step, &mut report).await;
            broke_off = relayed.is_err();
            relayed.map_err(|Broken(fault)| Miss::Ended(EarlyEnd::Interrupted(fault.to_string())))
        };
        let outcome = tokio::select! {
            biased;
            end = run.halted() => Err(Miss::Ended(end)),
            outcome = exchange => outcome,
            Some(()) = OptionFuture::from(limit.map(tokio::time::sleep)) => {
                Err(Miss::NotOpened(Fault::timed_out("No whole reply came", limit.unwrap_or_default())))
            }
        };
        report.said = step.take_aside();

        let (early, provider_ok) = match &outcome {
            Ok(()) => (None, Some(true)),
            Err(Miss::NotOpened(fault)) if step.is_probe() && fault.cause == Cause::OutputLimit => {
                (None, None)
            }
            Err(Miss::NotOpened(fault)) => (
                Some(EarlyEnd::failed(fault.to_string())),
                fault.cause.counts_against_provider().then_some(false),
            ),
            Err(Miss::Ended(end)) => (Some(end.clone()), broke_off.then_some(false)),
        };
        let fault = if let Err(Miss::NotOpened(fault)) = &outcome {
            Some(fault)
        } else {
            None
        };
        let refused = fault.is_some_and(|fault| fault.refused);
        let model = step.model();
        let lacks_usage = report.usage.is_none() && !refused;
        let surcharge = request
            .surcharge(provider, model, report.service_tier.as_deref())
            .max(report.surcharge);
        let end = StepEnd {
            provider,
            answered_as: report.model.as_deref(),
            cause: fault
                .filter(|_| early.is_some())
                .map(|fault| format!("{:?}", fault.cause)),
            early: early.as_ref(),
            finish: report.finish,
            usage: report.usage,
            refused,
            estimate: if lacks_usage {
                request.estimate(provider, model, report.output_bytes)
            } else {
                None
            },
            surcharge,
            reported_cost: report.cost,
            subscription: provider.is_subscription() && pasted[0].is_none(),
            provider_ok,
            retry_after: fault.and_then(|fault| fault.retry_after),
        };
        step.finish(end)
            .await
            .map_err(|error| Miss::Ended(error.into()))?;
        match outcome {
            Err(miss) if early.is_some() => Err(miss),
            _ => Ok(report),
        }
    }

    pub(super) async fn target<'a>(
        &self,
        provider: &'a Provider,
        pasted: &PastedKeys,
    ) -> Result<Target<'a>, Fault> {
        let mut keys = pasted.clone();
        for (key, reference) in keys.iter_mut().zip(provider.refs()) {
            if let (None, Some(reference)) = (&key, reference) {
                *key = Some(
                    self.secrets
                        .resolve(reference)
                        .await
                        .map_err(Fault::no_key)?,
                );
            }
        }
        let [key, access_key_id, session_token] = keys;
        if provider.worker.is_some()
            && key
                .as_ref()
                .is_some_and(|key| ownership::is_login(key.expose()))
        {
            return Err(Fault::no_key(ownership::NO_LOGIN.to_owned()));
        }
        let quirks = presets::of(provider).map(|preset| &preset.quirks);
        Ok(Target {
            provider,
            quirks,
            keys: Keys {
                key,
                access_key_id,
                session_token,
            },
        })
    }
}
