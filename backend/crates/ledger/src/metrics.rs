//! What Prometheus scrapes. Counters cover this process; the spend gauges come from the ledger, and so survive a restart.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};
use waypost_api::{DecisionStatus, Purpose, Spend, Status};
use waypost_core::error::{Error, Result};
use waypost_core::usage::Usage;

const SECONDS: [f64; 12] = [
    0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 45.0, 90.0, 300.0,
];
const TOKENS: [f64; 8] = [
    16.0, 64.0, 256.0, 1024.0, 4096.0, 16_384.0, 65_536.0, 262_144.0,
];

pub struct Metrics {
    registry: Registry,
    spend: GaugeVec,
    unpriced: GaugeVec,
    budget: GaugeVec,
    kill_switch: IntGauge,
    ledger_writable: IntGauge,
    undecided: IntGauge,
    provider_down: GaugeVec,
    decision_model: GaugeVec,
    steps: IntCounterVec,
    tokens: IntCounterVec,
    step_tokens: HistogramVec,
    latency: HistogramVec,
    first_content: HistogramVec,
}

/// What is known about a step that has ended.
#[derive(Default)]
pub struct Measured {
    pub usage: Option<Usage>,
    pub latency: Option<Duration>,
    pub first_content: Option<Duration>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let gauge =
            |name, help| register(&registry, GaugeVec::new(Opts::new(name, help), &["window"]));
        let counter = |name, help, labels| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let histogram = |name, help, buckets: &[f64], labels| {
            register(
                &registry,
                HistogramVec::new(
                    HistogramOpts::new(name, help).buckets(buckets.to_vec()),
                    labels,
                ),
            )
        };
        let (model, kind) = (
            &["provider", "model"][..],
            &["provider", "model", "kind"][..],
        );
        Ok(Self {
            spend: gauge(
                "waypost_spend_usd",
                "Dollars spent in the current UTC day or month. Every replica gives the whole: aggregate with max.",
            )?,
            unpriced: gauge(
                "waypost_spend_unpriced_steps",
                "Steps of unknown cost that waypost_spend_usd leaves out. Aggregate replicas with max.",
            )?,
            budget: gauge(
                "waypost_spend_budget_usd",
                "The limit for the UTC day or month, where one is set. Aggregate replicas with max.",
            )?,
            kill_switch: register(
                &registry,
                IntGauge::new(
                    "waypost_kill_switch_engaged",
                    "1 while the kill switch is engaged. Aggregate replicas with max.",
                ),
            )?,
            ledger_writable: register(
                &registry,
                IntGauge::new(
                    "waypost_ledger_writable",
                    "0 while this replica cannot commit steps, and so refuses calls. Aggregate replicas with min.",
                ),
            )?,
            undecided: register(
                &registry,
                IntGauge::new(
                    "waypost_decisions_unavailable",
                    "1 if the decision model's last request failed. Aggregate replicas with max.",
                ),
            )?,
            provider_down: register(
                &registry,
                GaugeVec::new(
                    Opts::new(
                        "waypost_provider_down",
                        "1 if most of this replica's recent requests to a model of it failed. Aggregate with max.",
                    ),
                    &["provider"],
                ),
            )?,
            decision_model: register(
                &registry,
                GaugeVec::new(
                    Opts::new(
                        "waypost_decision_model_info",
                        "The version that last answered a decision. Aggregate replicas with max.",
                    ),
                    &["version"],
                ),
            )?,
            steps: counter(
                "waypost_steps_total",
                "Requests to providers.",
                &["provider", "model", "purpose", "status"][..],
            )?,
            tokens: counter(
                "waypost_tokens_total",
                "Tokens that providers reported.",
                kind,
            )?,
            step_tokens: histogram(
                "waypost_step_tokens",
                "Tokens in one step's prompt or output.",
                &TOKENS,
                kind,
            )?,
            latency: histogram(
                "waypost_step_duration_seconds",
                "Time to the end of a step.",
                &SECONDS,
                model,
            )?,
            first_content: histogram(
                "waypost_step_first_content_seconds",
                "Time to first content.",
                &SECONDS,
                model,
            )?,
            registry,
        })
    }

    pub fn count_step(
        &self,
        provider: &str,
        model: &str,
        purpose: Purpose,
        status: Status,
        measured: &Measured,
    ) {
        self.steps
            .with_label_values(&[provider, model, purpose.as_str(), status.as_str()])
            .inc();
        if let Some(Usage {
            input,
            output,
            cache_read,
            cache_write,
        }) = measured.usage
        {
            let kinds = [
                ("input", input),
                ("output", output),
                ("cache_read", cache_read),
                ("cache_write", cache_write),
            ];
            for (kind, tokens) in kinds {
                self.tokens
                    .with_label_values(&[provider, model, kind])
                    .inc_by(tokens.into());
            }
            let prompt = [input, cache_read, cache_write].map(f64::from).iter().sum();
            self.step_tokens
                .with_label_values(&[provider, model, "prompt"])
                .observe(prompt);
            self.step_tokens
                .with_label_values(&[provider, model, "output"])
                .observe(output.into());
        }
        for (histogram, time) in [
            (&self.latency, measured.latency),
            (&self.first_content, measured.first_content),
        ] {
            if let Some(time) = time {
                histogram
                    .with_label_values(&[provider, model])
                    .observe(time.as_secs_f64());
            }
        }
    }

    pub fn set_ledger_writable(&self, is_writable: bool) {
        self.ledger_writable.set(is_writable.into());
    }

    pub fn render(
        &self,
        spend: &Spend,
        is_killed: bool,
        decisions: &DecisionStatus,
        outages: &[(String, bool)],
    ) -> Result<String> {
        self.provider_down.reset();
        for (provider, is_down) in outages {
            self.provider_down
                .with_label_values(&[provider])
                .set(f64::from(*is_down));
        }
        self.undecided.set(decisions.error.is_some().into());
        self.decision_model.reset();
        decisions
            .version
            .iter()
            .for_each(|version| self.decision_model.with_label_values(&[version]).set(1.0));
        self.kill_switch.set(is_killed.into());
        for (label, window) in [("day", &spend.day), ("month", &spend.month)] {
            self.spend
                .with_label_values(&[label])
                .set(window.spend_usd.as_f64());
            self.unpriced
                .with_label_values(&[label])
                .set(window.unpriced_steps as f64);
            match window.limit_usd {
                Some(limit) => self.budget.with_label_values(&[label]).set(limit.as_f64()),
                None => _ = self.budget.remove_label_values(&[label]),
            }
        }
        TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .map_err(Error::internal)
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    made: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = made?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
