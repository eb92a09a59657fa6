//! Reports a run that has ended to the operator: as a line in the log, and as an OpenTelemetry
//! trace. Neither holds the text of a message, of an answer or of a provider's error, which can
//! quote one.

use anyhow::Context as _;
use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use waypost_api::{RunKind, Status};

use crate::rows::{RunRow, StepRow, total_cost};
use crate::spans::{self, SpanDetails};

/// Traces are sent if either of these variables is set.
const ENDPOINT_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];

pub(crate) struct Telemetry {
    traces: Option<TraceExport>,
}

struct TraceExport {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Telemetry {
    /// Sets up the exporter, which reads OpenTelemetry's own environment variables.
    pub fn from_environment() -> anyhow::Result<Self> {
        if !ENDPOINT_VARIABLES.into_iter().any(is_set) {
            return Ok(Self { traces: None });
        }
        let exporter = SpanExporter::builder()
            .with_http()
            .build()
            .context("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://127.0.0.1:4318")?;

        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let mut resource = Resource::builder().with_attribute(version);
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name("waypost");
        }

        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        let tracer = provider.tracer("waypost");
        Ok(Self {
            traces: Some(TraceExport { provider, tracer }),
        })
    }

    pub fn sends_traces(&self) -> bool {
        self.traces.is_some()
    }

    pub fn report(&self, run: &RunRow, steps: &[StepRow], details: &SpanDetails) {
        log_end(run, steps);
        if let Some(traces) = &self.traces {
            spans::export(&traces.tracer, run, steps, details);
        }
    }

    /// Sends the traces that are left.
    pub async fn close(&self) {
        if let Some(traces) = &self.traces {
            let provider = traces.provider.clone();
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}

fn log_end(run: &RunRow, steps: &[StepRow]) {
    let RunRow {
        id, kind, status, ..
    } = run;
    let finished_at = run.finished_at.unwrap_or(run.started_at);
    let ms = (finished_at - run.started_at).num_milliseconds();
    let usd = total_cost(steps).map(|cost| cost.as_f64());

    // Programs make thousands of calls a second, so a call that went well is logged only for debug.
    if *kind == RunKind::Call && *status == Status::Done {
        tracing::debug!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
    } else {
        tracing::info!(run = %id, %kind, %status, steps = steps.len(), ms, usd, "run ended");
    }
}
