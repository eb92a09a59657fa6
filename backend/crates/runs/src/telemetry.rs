//! What an operator hears of a run that has ended: a line in the log, and a trace by OpenTelemetry's GenAI conventions.
//! Neither holds any text of a message, an answer or a provider's error, which can quote one.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    Span, SpanKind, Status as Outcome, TraceContextExt, Tracer, TracerProvider,
};
use opentelemetry::{Context, KeyValue, StringValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use url::Url;
use waypost_api::{Driver, Finish, Purpose, RunKind, Status, Usd};
use waypost_core::field::excerpt;
use waypost_store::auth::Caller;

use super::rows::{Record, RunRow, StepRow};
use super::{Run, StepEnd};

const ENDPOINTS: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];

#[derive(Clone)]
pub struct Telemetry(Option<(SdkTracerProvider, SdkTracer)>);

/// What a trace says of a run beyond its rows. It is gathered only while traces are sent.
#[derive(Default)]
pub struct Sightings {
    traceparent: Option<String>,
    /// By the step's number.
    steps: Vec<(i32, Vec<KeyValue>)>,
    tools: Vec<ToolUse>,
}

struct ToolUse {
    name: String,
    time: Range<SystemTime>,
    failed: bool,
}

impl Sightings {
    pub fn of(by: &Caller) -> Self {
        Self {
            traceparent: by.traceparent.clone(),
            ..Self::default()
        }
    }
}

impl Run {
    /// `name` is one that was offered, and not what a model made up.
    pub fn note_tool(&self, name: &str, began: SystemTime, failed: bool) {
        if self.runs.0.telemetry.0.is_some() {
            let tool = ToolUse {
                name: name.to_owned(),
                time: began..SystemTime::now(),
                failed,
            };
            self.live.record.lock().sightings.tools.push(tool);
        }
    }

    pub(super) fn note_peer(
        &self,
        step: i32,
        StepEnd {
            provider,
            answered_as,
            cause,
            ..
        }: &StepEnd<'_>,
    ) {
        if self.runs.0.telemetry.0.is_none() {
            return;
        }
        let flavour = match provider.driver {
            _ if provider.preset.as_deref() == Some("gemini") => "gcp.gemini",
            Driver::OpenaiCompat | Driver::OpenaiResponses => "openai",
            Driver::Anthropic | Driver::ClaudeCode => "anthropic",
            Driver::Bedrock => "aws.bedrock",
            Driver::SystemOne => "systemone",
        };
        let url = Url::parse(&provider.base_url).ok();
        let attributes = known([
            ("gen_ai.provider.name", Some(flavour.into())),
            (
                "gen_ai.response.model",
                answered_as.map(|name| excerpt(name, 256).into()),
            ),
            (
                "server.address",
                url.as_ref()
                    .and_then(Url::host_str)
                    .map(|host| host.to_owned().into()),
            ),
            (
                "server.port",
                url.as_ref()
                    .and_then(Url::port_or_known_default)
                    .map(|port| i64::from(port).into()),
            ),
            ("error.type", cause.clone().map(Value::from)),
        ]);
        self.live
            .record
            .lock()
            .sightings
            .steps
            .push((step, attributes));
    }
}

impl Telemetry {
    /// The exporter reads OpenTelemetry's own variables.
    pub fn from_environment() -> anyhow::Result<Self> {
        let is_set = |name: &str| std::env::var(name).is_ok_and(|value| !value.trim().is_empty());
        if !ENDPOINTS.into_iter().any(is_set) {
            return Ok(Self(None));
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .build();
        let exporter =
            exporter.context("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://127.0.0.1:4318")?;
        let resource = Resource::builder()
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let resource = if is_set("OTEL_SERVICE_NAME") {
            resource
        } else {
            resource.with_service_name("waypost")
        };
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        let tracer = provider.tracer("waypost");
        Ok(Self(Some((provider, tracer))))
    }

    pub fn report(&self, record @ Record { run, steps, .. }: &Record) {
        let RunRow {
            id, kind, status, ..
        } = run;
        let (ms, usd) = (
            (run.finished_at.unwrap_or(run.started_at) - run.started_at).num_milliseconds(),
            cost(steps),
        );
        // Programs make thousands of calls a second.
        if (*kind, *status) == (RunKind::Call, Status::Done) {
            tracing::debug!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
        } else {
            tracing::info!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
        }
        if let Some((_, tracer)) = &self.0 {
            trace(tracer, record);
        }
    }

    /// Sends what is left.
    pub async fn close(&self) {
        if let Some((provider, _)) = self.0.clone() {
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}

/// `None` if a step is unpriced.
fn cost(steps: &[StepRow]) -> Option<f64> {
    steps
        .iter()
        .map(|step| step.cost_usd)
        .sum::<Option<Usd>>()
        .map(|usd| usd.as_f64())
}

fn trace(
    tracer: &SdkTracer,
    Record {
        run,
        steps,
        sightings,
        ..
    }: &Record,
) {
    let ended = SystemTime::from(run.finished_at.unwrap_or(run.started_at));
    let attributes = known([
        (
            "gen_ai.operation.name",
            run.agent.as_ref().map(|_| "invoke_agent".into()),
        ),
        ("gen_ai.agent.name", run.agent.clone().map(Value::from)),
        (
            "gen_ai.conversation.id",
            run.chat_id.map(|chat| chat.to_string().into()),
        ),
        ("waypost.run.id", Some(run.id.to_string().into())),
        ("waypost.run.kind", Some(run.kind.as_str().into())),
        ("waypost.cost_usd", cost(steps).map(Value::from)),
    ]);
    let header: HashMap<_, _> = sightings
        .traceparent
        .iter()
        .map(|text| ("traceparent".to_owned(), text.clone()))
        .collect();
    let caller = TraceContextPropagator::new().extract_with_context(&Context::new(), &header);
    let name = run.agent.as_ref().map_or(run.kind.to_string(), |agent| {
        format!("invoke_agent {agent}")
    });
    let mut whole = tracer
        .span_builder(name)
        .with_start_time(run.started_at)
        .start_with_context(tracer, &caller);
    describe(&mut whole, attributes, run.status);
    let parent = Context::new().with_span(whole);

    for step in steps {
        let operation = if step.purpose == Purpose::Embedding {
            "embeddings"
        } else {
            "chat"
        };
        let builder = tracer
            .span_builder(format!("{operation} {}", step.model))
            .with_kind(SpanKind::Client);
        let mut span = builder
            .with_start_time(step.started_at)
            .start_with_context(tracer, &parent);
        let seen = sightings
            .steps
            .iter()
            .filter(|(number, _)| *number == step.number)
            .flat_map(|(_, seen)| seen.clone());
        describe(
            &mut span,
            of_step(operation, step).into_iter().chain(seen).collect(),
            step.status,
        );
        let took = step
            .latency_ms
            .map(|ms| Duration::from_millis(ms.unsigned_abs()));
        span.end_with_timestamp(
            took.map_or(ended, |took| SystemTime::from(step.started_at) + took),
        );
    }
    for ToolUse { name, time, failed } in &sightings.tools {
        let builder = tracer
            .span_builder(format!("execute_tool {name}"))
            .with_start_time(time.start);
        let mut span = builder.start_with_context(tracer, &parent);
        let attributes = vec![
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", name.clone()),
        ];
        describe(
            &mut span,
            attributes,
            if *failed {
                Status::Failed
            } else {
                Status::Done
            },
        );
        span.end_with_timestamp(time.end);
    }
    parent.span().end_with_timestamp(ended);
}

fn of_step(operation: &'static str, step: &StepRow) -> Vec<KeyValue> {
    let prompt = [
        step.input_tokens,
        step.cache_read_tokens,
        step.cache_write_tokens,
    ]
    .into_iter()
    .sum::<Option<i64>>();
    let finish = step.finish.map(|finish| match finish {
        Finish::Complete => "stop",
        Finish::Length => "length",
        Finish::ToolCalls => "tool_call",
        Finish::Filtered => "content_filter",
    });
    known([
        ("gen_ai.operation.name", Some(operation.into())),
        ("gen_ai.request.model", Some(step.model.clone().into())),
        (
            "gen_ai.response.finish_reasons",
            finish.map(|word| Value::Array(vec![StringValue::from(word)].into())),
        ),
        ("gen_ai.usage.input_tokens", prompt.map(Value::from)),
        (
            "gen_ai.usage.output_tokens",
            step.output_tokens.map(Value::from),
        ),
        (
            "gen_ai.usage.cache_read.input_tokens",
            step.cache_read_tokens.map(Value::from),
        ),
        (
            "gen_ai.usage.cache_creation.input_tokens",
            step.cache_write_tokens.map(Value::from),
        ),
        ("waypost.step.purpose", Some(step.purpose.as_str().into())),
        ("waypost.provider", Some(step.provider.clone().into())),
        ("waypost.route", step.route.clone().map(Value::from)),
        (
            "waypost.cost_usd",
            step.cost_usd.map(|usd| usd.as_f64().into()),
        ),
    ])
}

fn known(attributes: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Vec<KeyValue> {
    attributes
        .into_iter()
        .filter_map(|(name, value)| Some(KeyValue::new(name, value?)))
        .collect()
}

fn describe(span: &mut impl Span, mut attributes: Vec<KeyValue>, status: Status) {
    if matches!(status, Status::Failed | Status::Interrupted) {
        if attributes
            .iter()
            .all(|attribute| attribute.key.as_str() != "error.type")
        {
            attributes.push(KeyValue::new("error.type", status.as_str()));
        }
        span.set_status(Outcome::error(""));
    }
    span.set_attributes(attributes);
}
