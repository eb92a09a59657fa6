//! `status`: takes every check now. Nothing is cached, so no number is older than the time beside it.

use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use futures_util::future::join_all;
use reqwest::Response;
use serde_json::Value;
use url::Url;
use waypost_api::{BuiltInTool, Check, CheckKind, Reading, Reference, ReferenceKind};
use waypost_core::error::Result;
use waypost_core::field::excerpt;
use waypost_store::secrets::Secret;

use super::{Outcome, Output, Tools, body, checks, cut, send, within};

const SECONDS: u64 = 5;
const MAX_SERIES: usize = 25;

impl Tools {
    pub async fn readings(&self) -> Result<Vec<Reading>> {
        if let Some(staged) = &self.staged_readings {
            return Ok(staged.to_vec());
        }
        Ok(join_all(
            self.checks()
                .await?
                .into_iter()
                .map(|check| self.take(check)),
        )
        .await)
    }

    pub async fn try_check(&self, unsaved: Check) -> Result<Reading> {
        Ok(self.take(checks::checked(unsaved)?).await)
    }

    pub(super) async fn report_status(&self) -> Outcome {
        let lines = self
            .readings()
            .await
            .map_err(|error| error.message)?
            .into_iter()
            .map(|reading| {
                let (at, state) = (reading.taken_at, if reading.ok { "" } else { "FAILED. " });
                format!(
                    "{} (taken {}): {state}{}",
                    reading.check,
                    at.to_rfc3339_opts(SecondsFormat::Secs, true),
                    reading.text
                )
            });
        let read = Reference::new(ReferenceKind::Tool, BuiltInTool::Status.as_str(), "Status");
        Ok(Output {
            text: cut(lines.collect::<Vec<_>>().join("\n")),
            read: vec![read],
        })
    }

    async fn take(&self, check: Check) -> Reading {
        let (taken_at, began) = (Utc::now(), Instant::now());
        let measured = within(SECONDS, async {
            let (key, target) = (
                self.key(check.credential_ref.as_ref()).await?,
                check.target.clone(),
            );
            match check.kind {
                CheckKind::Http => {
                    let status = self.get(&target, key.as_ref()).await?.status();
                    let said = format!("HTTP {status} in {} ms.", began.elapsed().as_millis());
                    if status.as_u16() < 400 {
                        Ok(said)
                    } else {
                        Err(said)
                    }
                }
                CheckKind::Tcp => match tokio::net::TcpStream::connect(&target).await {
                    Ok(_) => Ok(format!(
                        "{target} took a connection in {} ms.",
                        began.elapsed().as_millis()
                    )),
                    Err(error) => Err(format!("{target} took no connection: {error}.")),
                },
                CheckKind::Prometheus => {
                    let scrub =
                        |text: String| key.as_ref().map_or(text.clone(), |key| key.scrub(&text));
                    self.query(&check, key.as_ref())
                        .await
                        .map(scrub)
                        .map_err(scrub)
                }
                CheckKind::Disk => tokio::task::spawn_blocking(move || disk(&target))
                    .await
                    .map_err(|e| e.to_string())?,
                CheckKind::Memory => memory(),
            }
        });
        let measured = measured.await;
        Reading {
            check: check.name,
            ok: measured.is_ok(),
            text: measured.unwrap_or_else(|why| why),
            taken_at,
        }
    }

    async fn get(&self, url: &str, key: Option<&Secret>) -> Result<Response, String> {
        send(key.into_iter().fold(self.http.get(url), |request, key| {
            request.bearer_auth(key.expose())
        }))
        .await
    }

    async fn query(&self, check: &Check, key: Option<&Secret>) -> Result<String, String> {
        let mut url = Url::parse(&check.target).map_err(|error| error.to_string())?;
        let base = ["/query", "/api/v1", "/graph"]
            .iter()
            .fold(url.path().trim_end_matches('/'), |path, tail| {
                path.trim_end_matches(tail)
            });
        url.set_path(&format!("{base}/api/v1/query"));
        url.query_pairs_mut()
            .clear()
            .append_pair("query", &check.query);
        let response = self.get(url.as_str(), key).await?;
        let status = response.status();
        let reply: Value = serde_json::from_slice(&body(response).await?).unwrap_or_default();
        match reply["error"].as_str() {
            Some(error) => Err(format!(
                "Prometheus refused the query: {}",
                excerpt(error, 300)
            )),
            None if reply["status"] != "success" => {
                Err(format!("The reply (HTTP {status}) was not Prometheus's."))
            }
            None => series(&reply["data"])
                .map(|values| format!("{} gives {values}", excerpt(&check.query, 200))),
        }
    }
}

fn series(data: &Value) -> Result<String, String> {
    let value = |sample: &Value| sample[1].as_str().unwrap_or("no number").to_owned();
    let all = data["result"]
        .as_array()
        .filter(|all| !all.is_empty())
        .ok_or("The query matched no series.")?;
    match data["resultType"].as_str() {
        Some("scalar" | "string") => return Ok(value(&data["result"])),
        Some("vector") => {}
        _ => {
            return Err(
                "The query gives a range of values. It must give one for each series.".to_owned(),
            );
        }
    }
    let shown = all.iter().take(MAX_SERIES).map(|one| {
        let labels = one["metric"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "__name__");
        match labels
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(", ")
        {
            none if none.is_empty() => value(&one["value"]),
            labels => format!("{} for {{{labels}}}", value(&one["value"])),
        }
    });
    let more =
        (all.len() > MAX_SERIES).then(|| format!("and {} more series", all.len() - MAX_SERIES));
    Ok(shown.chain(more).collect::<Vec<_>>().join("; "))
}

fn disk(path: &str) -> Result<String, String> {
    let disk = nix::sys::statvfs::statvfs(path)
        .map_err(|error| format!("{path} cannot be measured: {}.", error.desc()))?;
    let bytes = |blocks| blocks as f64 * disk.fragment_size() as f64;
    Ok(format!(
        "The disk of {path} has {}",
        usage(
            bytes(disk.blocks() - disk.blocks_free()),
            bytes(disk.blocks_available())
        )?
    ))
}

fn memory() -> Result<String, String> {
    let mut system = sysinfo::System::new()
        .map_err(|error| format!("The memory cannot be measured: {error}."))?;
    system.refresh_memory();
    let (total, free) = (
        system.total_memory() as f64,
        system.available_memory() as f64,
    );
    Ok(format!(
        "The memory of Waypost's host has {}",
        usage(total - free, free)?
    ))
}

fn usage(used: f64, free: f64) -> Result<String, String> {
    if used + free == 0.0 {
        return Err("The system reports no size.".to_owned());
    }
    let gib = |bytes: f64| bytes / f64::from(1 << 30);
    Ok(format!(
        "{:.1} GiB used and {:.1} GiB free ({:.0}% used).",
        gib(used),
        gib(free),
        100.0 * used / (used + free)
    ))
}
