//! What an operator hears of a run that has ended: a line in the log, and a trace by OpenTelemetry's GenAI conventions.
//! Neither holds any text of a message, an answer or a provider's error, which can quote one.

use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use opentelemetry::trace::{Span, SpanKind, Status as Outcome, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue, StringValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use waypost_api::{Purpose, RunKind, Status};

use super::rows::{Record, RunRow, StepRow};

const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

#[derive(Clone)]
pub struct Telemetry(Option<(SdkTracerProvider, SdkTracer)>);

impl Telemetry {
    /// The exporter reads OpenTelemetry's own variables.
    pub fn from_environment() -> anyhow::Result<Self> {
        let is_set = |name: &str| std::env::var(name).is_ok_and(|value| !value.trim().is_empty());
        if !ENDPOINTS.into_iter().any(is_set) {
            return Ok(Self(None));
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.context("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://127.0.0.1:4318")?;
        let resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let resource = if is_set("OTEL_SERVICE_NAME") { resource } else { resource.with_service_name("waypost") };
        let provider =
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
        let tracer = provider.tracer("waypost");
        Ok(Self(Some((provider, tracer))))
    }

    pub fn report(&self, Record { run, steps, .. }: &Record) {
        let RunRow { id, kind, status, .. } = run;
        let (ms, usd) = (
            (run.finished_at.unwrap_or(run.started_at) - run.started_at).num_milliseconds(),
            run.priced_usd.map(|usd| usd.as_f64()),
        );
        // Programs make thousands of calls a second.
        if (*kind, *status) == (RunKind::Call, Status::Done) {
            tracing::debug!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
        } else {
            tracing::info!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
        }
        if let Some((_, tracer)) = &self.0 {
            trace(tracer, run, steps);
        }
    }

    /// Sends what is left.
    pub async fn close(&self) {
        if let Some((provider, _)) = self.0.clone() {
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}

fn trace(tracer: &SdkTracer, run: &RunRow, steps: &[StepRow]) {
    let ended = SystemTime::from(run.finished_at.unwrap_or(run.started_at));
    let attributes = [
        ("gen_ai.operation.name", run.agent.as_ref().map(|_| "invoke_agent".into())),
        ("gen_ai.agent.name", run.agent.clone().map(Value::from)),
        ("gen_ai.conversation.id", run.chat_id.map(|chat| chat.to_string().into())),
        ("waypost.run.id", Some(run.id.to_string().into())),
        ("waypost.run.kind", Some(run.kind.as_str().into())),
        (
            "waypost.cost_usd",
            steps.iter().map(|step| step.cost_usd).sum::<Option<waypost_api::Usd>>().map(|usd| usd.as_f64().into()),
        ),
    ];
    let name = run.agent.as_ref().map_or(run.kind.to_string(), |agent| format!("invoke_agent {agent}"));
    let mut whole =
        tracer.span_builder(name).with_start_time(run.started_at).start_with_context(tracer, &Context::new());
    describe(&mut whole, attributes, run.status);
    let parent = Context::new().with_span(whole);

    for step in steps {
        let operation = if step.purpose == Purpose::Embedding { "embeddings" } else { "chat" };
        let prompt =
            [step.input_tokens, step.cache_read_tokens, step.cache_write_tokens].into_iter().sum::<Option<i64>>();
        let attributes = [
            ("gen_ai.operation.name", Some(operation.into())),
            ("gen_ai.provider.name", Some(step.provider.clone().into())),
            ("gen_ai.request.model", Some(step.model.clone().into())),
            (
                "gen_ai.response.finish_reasons",
                step.finish.map(|finish| Value::Array(vec![StringValue::from(finish.as_str())].into())),
            ),
            ("gen_ai.usage.input_tokens", prompt.map(Value::from)),
            ("gen_ai.usage.output_tokens", step.output_tokens.map(Value::from)),
            ("gen_ai.usage.cache_read.input_tokens", step.cache_read_tokens.map(Value::from)),
            ("gen_ai.usage.cache_creation.input_tokens", step.cache_write_tokens.map(Value::from)),
            ("waypost.step.purpose", Some(step.purpose.as_str().into())),
            ("waypost.route", step.route.clone().map(Value::from)),
            ("waypost.cost_usd", step.cost_usd.map(|usd| usd.as_f64().into())),
        ];
        let builder = tracer.span_builder(format!("{operation} {}", step.model)).with_kind(SpanKind::Client);
        let mut span = builder.with_start_time(step.started_at).start_with_context(tracer, &parent);
        describe(&mut span, attributes, step.status);
        let took = step.latency_ms.map(|ms| Duration::from_millis(ms.unsigned_abs()));
        span.end_with_timestamp(took.map_or(ended, |took| SystemTime::from(step.started_at) + took));
    }
    parent.span().end_with_timestamp(ended);
}

fn describe(span: &mut impl Span, attributes: impl IntoIterator<Item = (&'static str, Option<Value>)>, status: Status) {
    span.set_attributes(attributes.into_iter().filter_map(|(name, value)| Some(KeyValue::new(name, value?))));
    if matches!(status, Status::Failed | Status::Interrupted) {
        span.set_attribute(KeyValue::new("error.type", status.as_str()));
        span.set_status(Outcome::error(""));
    }
}
