//! The `status` tool, which runs every check at the moment that it is called. Nothing is cached, so
//! no number is older than the time beside it.

mod host;
mod prometheus;

use std::time::{Duration, Instant};

use chrono::{SecondsFormat, Utc};
use futures_util::future::join_all;
use reqwest::Response;
use tokio::net::TcpStream;
use waypost_api::{BuiltInTool, Check, CheckKind, Reading, Reference, ReferenceKind};
use waypost_core::error::Result;
use waypost_store::secrets::Secret;

use crate::checks::validate_check;
use crate::net;
use crate::output::{self, ToolOutcome, ToolOutput};
use crate::service::Tools;

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_ERROR_STATUS: u16 = 400;

/// A sentence that says what a check found. It is an `Err` if the check failed.
type Measurement = Result<String, String>;

impl Tools {
    /// Runs all saved checks concurrently.
    pub async fn readings(&self) -> Result<Vec<Reading>> {
        if let Some(readings) = &self.fixture_readings {
            return Ok(readings.to_vec());
        }
        let checks = self.checks().await?;
        let readings = checks.into_iter().map(|check| self.run_check(check));
        Ok(join_all(readings).await)
    }

    /// Runs a check that has not been saved.
    pub async fn try_check(&self, check: Check) -> Result<Reading> {
        let check = validate_check(check)?;
        Ok(self.run_check(check).await)
    }

    pub(crate) async fn report_status(&self) -> ToolOutcome {
        let readings = self.readings().await.map_err(|error| error.message)?;
        let lines: Vec<_> = readings.iter().map(format_reading).collect();
        let reference = Reference::new(ReferenceKind::Tool, BuiltInTool::Status.as_str(), "Status");
        Ok(ToolOutput {
            text: output::truncate(lines.join("\n")),
            references: vec![reference],
        })
    }

    async fn run_check(&self, check: Check) -> Reading {
        let taken_at = Utc::now();
        let measurement = net::with_timeout(CHECK_TIMEOUT, self.measure(&check)).await;
        Reading {
            check: check.name,
            ok: measurement.is_ok(),
            text: measurement.unwrap_or_else(|error| error),
            taken_at,
        }
    }

    async fn measure(&self, check: &Check) -> Measurement {
        let started = Instant::now();
        let key = self.resolve_key(check.credential_ref.as_deref()).await?;
        let key = key.as_ref();

        match check.kind {
            CheckKind::Http => self.measure_http(&check.target, key, started).await,
            CheckKind::Tcp => measure_tcp(&check.target, started).await,
            CheckKind::Prometheus => {
                let scrub = |text: String| match key {
                    Some(key) => key.scrub(&text),
                    None => text,
                };
                let measurement = self.measure_prometheus(check, key).await;
                measurement.map(scrub).map_err(scrub)
            }
            CheckKind::Disk => {
                let path = check.target.clone();
                tokio::task::spawn_blocking(move || host::measure_disk(&path))
                    .await
                    .map_err(|error| error.to_string())?
            }
            CheckKind::Memory => host::measure_memory(),
        }
    }

    async fn measure_http(&self, url: &str, key: Option<&Secret>, started: Instant) -> Measurement {
        let status = self.http_get(url, key).await?.status();
        let text = format!("HTTP {status} in {} ms.", started.elapsed().as_millis());
        if status.as_u16() < FIRST_ERROR_STATUS {
            Ok(text)
        } else {
            Err(text)
        }
    }

    async fn measure_prometheus(&self, check: &Check, key: Option<&Secret>) -> Measurement {
        let url = prometheus::query_url(&check.target, &check.query)?;
        let response = self.http_get(url.as_str(), key).await?;
        let status = response.status();
        let body = net::read_body(response).await?;
        prometheus::describe_reply(&check.query, status, &body)
    }

    async fn http_get(&self, url: &str, key: Option<&Secret>) -> Result<Response, String> {
        let mut request = self.http.get(url);
        if let Some(key) = key {
            request = request.bearer_auth(key.expose());
        }
        net::send(request).await
    }
}

async fn measure_tcp(target: &str, started: Instant) -> Measurement {
    match TcpStream::connect(target).await {
        Ok(_) => {
            let millis = started.elapsed().as_millis();
            Ok(format!("{target} took a connection in {millis} ms."))
        }
        Err(error) => Err(format!("{target} took no connection: {error}.")),
    }
}

fn format_reading(reading: &Reading) -> String {
    let taken_at = reading.taken_at.to_rfc3339_opts(SecondsFormat::Secs, true);
    let failed = if reading.ok { "" } else { "FAILED. " };
    format!(
        "{} (taken {taken_at}): {failed}{}",
        reading.check, reading.text
    )
}
