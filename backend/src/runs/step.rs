//! One request to one provider: recorded before it is sent, and priced when it ends.

use std::time::{Duration, Instant};

use chrono::Utc;
use serde_json::Value;
use waypost_api::{Finish, Model, Part, Purpose, Reason, ToolCall, Usd};

use super::{EarlyEnd, Run};
use crate::field::storable;
use crate::ledger::{Measured, Observation, Prices, Usage};

pub struct NewStep<'a> {
    pub purpose: Purpose,
    pub reason: Reason,
    pub score: Option<f64>,
    pub note: Option<String>,
    pub route: Option<&'a str>,
    pub provider: &'a str,
    pub model: &'a Model,
}

pub struct Step<'a> {
    run: &'a Run,
    number: i32,
    about: NewStep<'a>,
    began: Instant,
    first_content: Option<Duration>,
}

pub struct StepEnd<'a> {
    /// `None` if the step is done.
    pub early: Option<&'a EarlyEnd>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    /// The provider never took the request on, so it is known to cost nothing.
    pub refused: bool,
    /// The provider's own figure, which wins over arithmetic.
    pub reported_cost: Option<Usd>,
    /// Whether the provider did its part. `None` if the step says nothing about that.
    pub provider_ok: Option<bool>,
    pub retry_after: Option<Duration>,
}

impl<'a> Step<'a> {
    pub(super) async fn begin(run: &'a Run, number: i32, about: NewStep<'a>) -> sqlx::Result<Self> {
        sqlx::query!(
            "INSERT INTO steps (run_id, number, purpose, reason, score, note, route, provider, model)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            run.id,
            number,
            about.purpose as _,
            about.reason as _,
            about.score,
            about.note,
            about.route,
            about.provider,
            about.model.id,
        )
        .execute(&run.runs.pool)
        .await?;
        run.emit(Part::Step { number, provider: about.provider.to_owned(), model: about.model.id.clone() });
        Ok(Self { run, number, about, began: Instant::now(), first_content: None })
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

    pub fn mark_first_content(&mut self) {
        self.first_content.get_or_insert_with(|| self.began.elapsed());
    }

    /// Adds to the run's output, which its followers see at once. A probe's reply is of no interest, and is not kept.
    pub fn emit(&self, part: Part) {
        if !self.is_probe() {
            self.run.emit(storable_part(part));
        }
    }

    pub async fn finish(self, end: StepEnd<'_>) -> sqlx::Result<()> {
        let (status, error) = EarlyEnd::columns(end.early);
        let prices = Prices::of(self.about.model, end.usage.unwrap_or_default());
        let cost = end.reported_cost.or(match end.usage {
            Some(usage) => prices.cost(usage),
            None => end.refused.then_some(Usd::ZERO),
        });
        let latency = self.began.elapsed();
        let tokens = |count: fn(Usage) -> u32| end.usage.map(|usage| i64::from(count(usage)));
        let millis = |time: Duration| i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
        let seen = Observation {
            at: Utc::now(),
            ok: end.provider_ok == Some(true),
            latency_ms: millis(latency),
            first_content_ms: self.first_content.map(millis),
            output_tokens: tokens(|usage| usage.output),
            retry_after_ms: end.retry_after.map(millis),
        };
        let provider_ok = end.provider_ok.filter(|_| !self.is_probe());
        if provider_ok.is_some() {
            self.run.runs.statistics.update(self.about.provider, &self.about.model.id, |health| health.record(&seen));
        }
        sqlx::query!(
            "UPDATE steps SET status = $3, error = $4, finish = $5, input_tokens = $6, output_tokens = $7,
                 cache_read_tokens = $8, cache_write_tokens = $9, cost_usd = $10, latency_ms = $11,
                 first_content_ms = $12, cost_reported = $13, provider_ok = $14, retry_after_ms = $15,
                 input_usd_per_mtok = $16, output_usd_per_mtok = $17, cache_read_usd_per_mtok = $18,
                 cache_write_usd_per_mtok = $19
             WHERE run_id = $1 AND number = $2 AND status = 'running'",
            self.run.id,
            self.number,
            status as _,
            error,
            end.finish as _,
            tokens(|usage| usage.input),
            seen.output_tokens,
            tokens(|usage| usage.cache_read),
            tokens(|usage| usage.cache_write),
            cost as _,
            seen.latency_ms,
            seen.first_content_ms,
            end.reported_cost.is_some(),
            provider_ok,
            seen.retry_after_ms,
            prices.input as _,
            prices.output as _,
            prices.cache_read as _,
            prices.cache_write as _,
        )
        .execute(&self.run.runs.pool)
        .await?;

        let measured = Measured { usage: end.usage, latency: Some(latency), first_content: self.first_content };
        let NewStep { provider, model, purpose, .. } = self.about;
        self.run.runs.metrics.count_step(provider, &model.id, purpose, status, &measured);
        if let Some(error) = error {
            tracing::warn!(run = %self.run.id, step = self.number, provider, model = model.id, error, "step {status}");
        }
        Ok(())
    }
}

fn storable_part(part: Part) -> Part {
    match part {
        Part::Text { text } => Part::Text { text: storable(&text) },
        Part::Reasoning { text } => Part::Reasoning { text: storable(&text) },
        Part::ToolResult { id, text } => Part::ToolResult { id: storable(&id), text: storable(&text) },
        Part::SealedReasoning { data } => Part::SealedReasoning { data: storable_json(data) },
        Part::ToolCall(call) => Part::ToolCall(ToolCall {
            id: storable(&call.id),
            name: storable(&call.name),
            arguments: storable(&call.arguments),
            signature: call.signature.map(storable_json),
        }),
        Part::Step { .. } | Part::Image { .. } => part,
    }
}

fn storable_json(value: Value) -> Value {
    match value {
        Value::String(text) => storable(&text).into(),
        Value::Array(items) => items.into_iter().map(storable_json).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (storable(&key), storable_json(value))).collect()
        }
        other => other,
    }
}
