//! Takes one measurement: it runs wrk against one gateway, and watches that gateway's memory.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::contenders::Gateway;
use super::upstream::WORDS;
use crate::process::{Memory, Process};

/// The script that drives wrk. It checks the bodies only of slow streams, because reading every
/// body would make wrk the bottleneck.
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

#[derive(Clone, Copy, PartialEq)]
pub struct Load {
    /// One of the upstream's models.
    pub model: &'static str,
    pub connections: usize,
    pub prompt_bytes: usize,
}

#[derive(Deserialize)]
pub struct Measurement {
    pub replies: u64,
    seconds: f64,
    pub median_ms: f64,
    pub p99_ms: f64,
    pub errors: u64,
    #[serde(skip)]
    pub peak_memory: Memory,
}

impl Measurement {
    pub fn replies_per_second(&self) -> f64 {
        self.replies as f64 / self.seconds
    }
}

impl Load {
    pub async fn measure(
        self,
        gateway: &Gateway,
        seconds: usize,
        folder: &Path,
    ) -> Result<Measurement> {
        let url = gateway.completions_url(self.model);
        let body = self.request_body(gateway);
        if self.model != "slow" {
            check_one_reply(gateway, &url, &body).await?;
        }

        let script_file = folder.join("load.lua");
        let body_file = folder.join("request.json");
        fs::write(&script_file, SCRIPT)?;
        fs::write(&body_file, body.to_string())?;
        let mut command = Command::new("wrk");
        command.arg("-t1");
        command.arg(format!("-c{}", self.connections));
        command.arg(format!("-d{seconds}s"));
        command.args(["--timeout", "60s"]);
        command.arg("-s").arg(script_file).arg(url);
        command
            .arg("--")
            .arg(body_file)
            .arg(&gateway.key)
            .arg(self.model);
        let mut wrk = Process::start(&mut command, &folder.join("wrk.log"))?;

        let mut peak_memory = Memory::default();
        while !wrk.has_ended()? {
            tokio::time::sleep(Duration::from_millis(2100)).await;
            peak_memory = peak_memory.max(gateway.process.memory());
        }
        let output = wrk.output()?;
        let (_, result) = output
            .split_once("RESULT ")
            .with_context(|| format!("wrk failed: {output}"))?;
        wait_until_idle().await?;
        Ok(Measurement {
            peak_memory,
            ..serde_json::from_str(result)?
        })
    }

    fn request_body(self, gateway: &Gateway) -> Value {
        let prompt: String = "Why is the sky blue? "
            .chars()
            .cycle()
            .take(self.prompt_bytes)
            .collect();
        json!({
            "model": gateway.model_name(self.model),
            "messages": [{"role": "user", "content": prompt}],
            "stream": self.model != "whole",
        })
    }
}

/// Checks that the gateway passes the whole answer on, which wrk does not look at.
async fn check_one_reply(gateway: &Gateway, url: &str, body: &Value) -> Result<()> {
    let request = reqwest::Client::new()
        .post(url)
        .bearer_auth(&gateway.key)
        .json(body);
    let reply = request.send().await?.text().await?;
    ensure!(
        reply.matches("word ").count() == WORDS,
        "{} did not pass the answer on: {reply}",
        gateway.name
    );
    Ok(())
}

/// Waits for the machine to fall idle, so that no gateway's leftover work is charged to the next.
async fn wait_until_idle() -> Result<()> {
    for _ in 0..60 {
        let before = busy_cpu_ticks()?;
        tokio::time::sleep(Duration::from_millis(250)).await;
        if busy_cpu_ticks()? - before < 5 {
            break;
        }
    }
    Ok(())
}

/// Returns the machine's user, nice and system time together.
fn busy_cpu_ticks() -> Result<u64> {
    let stat = fs::read_to_string("/proc/stat")?;
    let fields = stat.split_whitespace().skip(1).take(3);
    Ok(fields.filter_map(|ticks| ticks.parse::<u64>().ok()).sum())
}
