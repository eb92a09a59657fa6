//! One measurement: wrk against one gateway, with its memory watched meanwhile.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::contenders::Gateway;
use super::upstream::WORDS;
use crate::process::Process;

/// Reading each body would make wrk the bottleneck, so it does that only for slow streams.
const SCRIPT: &str = r#"
local threads = {}
cut = 0
function setup(thread) table.insert(threads, thread) end
function init(args)
    wrk.method, wrk.body = "POST", io.open(args[1]):read("*a")
    wrk.headers["Content-Type"], wrk.headers["Authorization"] = "application/json", "Bearer " .. args[2]
    if args[3] == "slow" then
        response = function(_, _, body) if not body:find("[DONE]", 1, true) then cut = cut + 1 end end
    end
end
function done(summary, latency)
    local e = summary.errors
    io.write(string.format('RESULT {"replies":%d,"seconds":%f,"median_ms":%f,"p99_ms":%f,"errors":%d}\n', summary.requests,
        summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout + threads[1]:get("cut")))
end"#;

#[derive(Clone, Copy)]
pub struct Load {
    pub model: &'static str,
    pub connections: usize,
    pub prompt_bytes: usize,
}

#[derive(Deserialize)]
pub struct Measured {
    pub replies: u64,
    seconds: f64,
    pub median_ms: f64,
    pub p99_ms: f64,
    pub errors: u64,
    /// The highest in MB: of the gateway's own process, and of those that it started.
    #[serde(skip)]
    pub memory: (f64, f64),
    #[serde(skip)]
    pub allocated: f64,
}

impl Measured {
    pub fn rate(&self) -> f64 {
        self.replies as f64 / self.seconds
    }
}

impl Load {
    pub async fn put_on(
        self,
        gateway: &Gateway,
        seconds: usize,
        folder: &Path,
    ) -> Result<Measured> {
        let url = format!(
            "{}/chat/completions",
            gateway.base_url.replace("MODEL", self.model)
        );
        let prompt: String = "Why is the sky blue? "
            .chars()
            .cycle()
            .take(self.prompt_bytes)
            .collect();
        let (model, messages) = (
            gateway.model.replace("MODEL", self.model),
            json!([{"role": "user", "content": prompt}]),
        );
        let body = json!({"model": model, "messages": messages, "stream": self.model != "whole"});
        if self.model != "slow" {
            let reply = reqwest::Client::new()
                .post(&url)
                .bearer_auth(&gateway.key)
                .json(&body)
                .send()
                .await?
                .text()
                .await?;
            ensure!(
                reply.matches("word ").count() == WORDS,
                "{} did not pass the answer on: {reply}",
                gateway.name
            );
        }

        let (script, file) = (folder.join("load.lua"), folder.join("request.json"));
        fs::write(&script, SCRIPT)?;
        fs::write(&file, body.to_string())?;
        let mut command = Command::new("wrk");
        command.args([
            "-t1",
            &format!("-c{}", self.connections),
            &format!("-d{seconds}s"),
            "--timeout",
            "60s",
            "-s",
        ]);
        command
            .arg(script)
            .args([&url, "--"])
            .arg(file)
            .args([&gateway.key, self.model]);
        let (mut wrk, mut memory) = (
            Process::start(&mut command, &folder.join("wrk.log"))?,
            (0.0, 0.0),
        );
        let mut allocated = 0.0;
        while !wrk.has_ended()? {
            tokio::time::sleep(Duration::from_millis(2100)).await;
            let now = gateway.process.memory();
            memory = (now.0.max(memory.0), now.1.max(memory.1));
            allocated = gateway.process.allocated().max(allocated);
        }
        let printed = wrk.printed()?;
        let result = printed
            .split_once("RESULT ")
            .with_context(|| format!("wrk failed: {printed}"))?
            .1;
        settle().await?;
        Ok(Measured {
            memory,
            allocated,
            ..serde_json::from_str(result)?
        })
    }
}

/// Waits for the machine to fall idle, so that no gateway's leftover work is charged to the next.
async fn settle() -> Result<()> {
    let busy = || -> Result<u64> {
        let counts = fs::read_to_string("/proc/stat")?;
        Ok(counts
            .split_whitespace()
            .skip(1)
            .take(3)
            .filter_map(|ticks| ticks.parse::<u64>().ok())
            .sum())
    };
    for _ in 0..60 {
        let before = busy()?;
        tokio::time::sleep(Duration::from_millis(250)).await;
        if busy()? - before < 5 {
            break;
        }
    }
    Ok(())
}
