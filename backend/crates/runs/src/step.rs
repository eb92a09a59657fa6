//! One request to one provider: recorded before it is sent, and priced when it ends.

use std::time::{Duration, Instant};

use chrono::Utc;
use parking_lot::Mutex;
use waypost_api::{
    Finish, Model, Part, Parts, Provider, Purpose, Reason, Status, ToolCall, ToolResult, Usd,
};
use waypost_core::error::Result;
use waypost_core::field::{storable, storable_json};
use waypost_core::usage::Usage;
use waypost_ledger::{Measured, Observation, Prices, Reservation, Surcharge};

use super::{Delivery, EarlyEnd, Run};

pub struct NewStep<'a> {
    pub purpose: Purpose,
    pub reason: Reason,
    pub score: Option<f64>,
    pub note: Option<String>,
    pub route: Option<&'a str>,
    pub provider: &'a str,
    pub model: &'a Model,
    /// What the step may cost, for a run that has a cap. It is reserved until the step ends, and counted if it never does.
    pub estimate: Option<Usd>,
}

pub struct Step<'a> {
    run: &'a Run,
    number: i32,
    about: NewStep<'a>,
    began: Instant,
    first_content: Option<Duration>,
    /// The text of an aside, which stays out of the run's output.
    aside: Mutex<String>,
    reservation: Option<Reservation>,
}

pub struct StepEnd<'a> {
    pub provider: &'a Provider,
    /// The name under which the model answered.
    pub answered_as: Option<&'a str>,
    /// The kind of its fault, in one word.
    pub cause: Option<String>,
    /// `None` if the step is done.
    pub early: Option<&'a EarlyEnd>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    /// The provider never took the request on, so it is known to cost nothing.
    pub refused: bool,
    /// What a step without usage may have cost. Only caps count it.
    pub estimate: Option<Usd>,
    /// A part of the bill that the model's prices do not cover.
    pub surcharge: Option<Surcharge>,
    /// The provider's own figure, which wins over arithmetic.
    pub reported_cost: Option<Usd>,
    /// It costs nothing, whatever its tokens.
    pub subscription: bool,
    /// Whether the provider did its part. `None` if the step says nothing about that.
    pub provider_ok: Option<bool>,
    pub retry_after: Option<Duration>,
}

impl<'a> Step<'a> {
    pub(super) async fn begin(
        run: &'a Run,
        about: NewStep<'a>,
        reservation: Option<Reservation>,
    ) -> Result<Self> {
        let number = run.live.record.lock().add_step(&about);
        if let Err(error) = run.save_progress().await {
            // No request leaves, so there is nothing for a cap to count.
            run.live.record.lock().step(number).estimate_usd = None;
            return Err(error);
        }
        if !about.purpose.is_aside() {
            run.add_output([Part::Step {
                number,
                provider: about.provider.to_owned(),
                model: about.model.id.clone(),
            }]);
        }
        Ok(Self {
            run,
            number,
            about,
            began: Instant::now(),
            first_content: None,
            aside: Mutex::default(),
            reservation,
        })
    }

    pub fn run(&self) -> &'a Run {
        self.run
    }

    pub fn model(&self) -> &'a Model {
        self.about.model
    }

    pub fn is_probe(&self) -> bool {
        self.about.purpose == Purpose::Probe
    }

    /// Only an eval's run keeps it. Whether a repair is asked for depends on the model, and not on the prompts.
    pub fn note_sent(&self, wording: impl FnOnce() -> Option<String>) {
        if self.run.is_eval() && self.about.purpose != Purpose::Repair {
            self.run.live.record.lock().sent.extend(wording());
        }
    }

    pub fn mark_first_content(&mut self) {
        self.first_content
            .get_or_insert_with(|| self.began.elapsed());
    }

    /// Adds to the run's output, which its followers see at once, and hands it to a caller who waits.
    pub async fn emit(&self, parts: Vec<Part>) {
        if self.about.purpose.is_aside() {
            return self.aside.lock().push_str(&Parts(parts).text());
        }
        let for_caller = self.run.is_call().then(|| parts.clone());
        self.keep(parts);
        if let Some(parts) = for_caller {
            self.run.deliver(Delivery::Parts(parts)).await;
        }
    }

    pub fn take_aside(&mut self) -> String {
        std::mem::take(self.aside.get_mut())
    }

    /// A probe's reply is of no interest, and is not kept.
    pub fn keep(&self, parts: Vec<Part>) {
        if !self.is_probe() && !parts.is_empty() {
            self.run.add_output(parts.into_iter().map(storable_part));
        }
    }

    /// Hands a provider's own bytes to the caller.
    pub async fn pass_on(&self, delivery: Delivery) {
        self.run.deliver(delivery).await;
    }

    pub async fn finish(mut self, end: StepEnd<'_>) -> Result<()> {
        let (
            runs,
            NewStep {
                provider,
                model,
                purpose,
                ..
            },
        ) = (&self.run.runs.0, &self.about);
        let (status, _) = EarlyEnd::columns(end.early);
        let latency = self.began.elapsed();
        let millis = |time: Duration| i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
        let seen = Observation {
            at: Utc::now(),
            ok: end.provider_ok == Some(true),
            latency_ms: millis(latency),
            first_content_ms: self.first_content.map(millis),
            output_tokens: end.usage.map(|usage| usage.output.into()),
            retry_after_ms: end.retry_after.map(millis),
        };
        if end.provider_ok.is_some() && !self.is_probe() {
            runs.statistics
                .update(provider, &model.id, |health| health.record(&seen));
        }
        self.record_end(&end, &seen);
        // The tally has the step's cost now, so its reservation can go.
        drop(self.reservation.take());
        self.run.note_peer(self.number, &end);

        let measured = Measured {
            usage: end.usage,
            latency: Some(latency),
            first_content: self.first_content,
        };
        runs.metrics
            .count_step(provider, &model.id, *purpose, status, &measured);
        // Without the error, which can quote the request. The receipt has it.
        if matches!(status, Status::Failed | Status::Interrupted) {
            tracing::warn!(run = %self.run.id(), step = self.number, provider, model = model.id, cause = end.cause, "step {status}");
        }
        self.run.save_progress().await
    }

    fn record_end(&self, end: &StepEnd<'_>, seen: &Observation) {
        let model = self.about.model;
        let prices = Prices::of(model, end.usage.unwrap_or_default());
        let charge = Charge::of(end, model, prices);
        let tokens = |count: fn(Usage) -> u32| end.usage.map(|usage| i64::from(count(usage)));
        let (status, error) = EarlyEnd::columns(end.early);

        let mut record = self.run.live.record.lock();
        let payers = record.payers();
        let row = record.step(self.number);
        (row.status, row.error, row.finish) = (status, error.map(storable), end.finish);
        (row.input_tokens, row.output_tokens) = (tokens(|usage| usage.input), seen.output_tokens);
        (row.cache_read_tokens, row.cache_write_tokens) = (
            tokens(|usage| usage.cache_read),
            tokens(|usage| usage.cache_write),
        );
        (row.input_usd_per_mtok, row.output_usd_per_mtok) = (prices.input, prices.output);
        (row.cache_read_usd_per_mtok, row.cache_write_usd_per_mtok) =
            (prices.cache_read, prices.cache_write);
        row.cost_usd = charge.cost();
        row.estimate_usd = charge.estimate();
        row.cost_reported = end.reported_cost.is_some();
        if let (Charge::Unknown { .. }, Some(surcharge)) = (charge, end.surcharge) {
            let sentences = [row.note.as_deref(), Some(surcharge.note())];
            row.note = Some(
                sentences
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" "),
            );
        }
        row.subscription = end.subscription;
        (row.latency_ms, row.first_content_ms) = (Some(seen.latency_ms), seen.first_content_ms);
        (row.provider_ok, row.retry_after_ms) = (
            end.provider_ok.filter(|_| !self.is_probe()),
            seen.retry_after_ms,
        );
        self.run.runs.0.tally.add(
            payers,
            row.started_at,
            row.cost_usd.or(row.estimate_usd).unwrap_or_default(),
        );
    }
}

/// What a step that has ended is booked at.
#[derive(Clone, Copy)]
enum Charge {
    Known(Usd),
    /// The step is unpriced. Caps count the estimate, which a model without prices does not have.
    Unknown {
        estimate: Option<Usd>,
    },
}

impl Charge {
    fn of(end: &StepEnd<'_>, model: &Model, prices: Prices) -> Self {
        if let Some(cost) = end.reported_cost {
            return Self::Known(cost);
        }
        if end.subscription || model.is_free() {
            return Self::Known(Usd::ZERO);
        }
        let Some(usage) = end.usage else {
            return if end.refused {
                Self::Known(Usd::ZERO)
            } else {
                Self::Unknown {
                    estimate: end.estimate,
                }
            };
        };
        let Some(plain) = prices.cost(usage) else {
            return Self::Unknown { estimate: None };
        };
        match end.surcharge {
            Some(surcharge) => Self::Unknown {
                estimate: Some(surcharge.estimate(plain)),
            },
            None => Self::Known(plain),
        }
    }

    fn cost(self) -> Option<Usd> {
        match self {
            Self::Known(cost) => Some(cost),
            Self::Unknown { .. } => None,
        }
    }

    fn estimate(self) -> Option<Usd> {
        match self {
            Self::Known(_) => None,
            Self::Unknown { estimate } => estimate,
        }
    }
}

pub(super) fn storable_part(part: Part) -> Part {
    match part {
        Part::Text { text } => Part::Text {
            text: storable(&text),
        },
        Part::Reasoning { text } => Part::Reasoning {
            text: storable(&text),
        },
        Part::ToolResult(result) => Part::ToolResult(ToolResult {
            text: storable(&result.text),
            ..result
        }),
        Part::SealedReasoning { data } => Part::SealedReasoning {
            data: storable_json(data),
        },
        Part::ToolCall(call) => Part::ToolCall(ToolCall {
            id: storable(&call.id),
            name: storable(&call.name),
            arguments: storable(&call.arguments),
            signature: call.signature.map(storable_json),
        }),
        Part::Step { .. }
        | Part::Image { .. }
        | Part::LinkedImage { .. }
        | Part::Notice { .. }
        | Part::Citation(_) => part,
    }
}
