//! Starts each gateway in front of the upstream. Only Waypost looks keys up among its own, and only
//! Waypost records the requests.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::upstream::{self, MODELS};
use crate::process::Process;
use crate::server::{ADMIN_TOKEN, Server};

const LITELLM_PORT: &str = "18702";
const TENSORZERO_SCRIPT: &str = "
import signal, sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False)
print('Serving', gateway.base_url, flush=True)
signal.pause()";

pub struct Gateway {
    pub name: &'static str,
    pub process: Process,
    /// In the URL and the model's name, `MODEL` stands for one of the upstream's models.
    pub url_template: String,
    pub model_template: &'static str,
    pub key: String,
}

impl Gateway {
    pub fn completions_url(&self, model: &str) -> String {
        let base_url = self.url_template.replace("MODEL", model);
        format!("{base_url}/chat/completions")
    }

    pub fn model_name(&self, model: &str) -> String {
        self.model_template.replace("MODEL", model)
    }
}

pub fn nginx(process: Process) -> Gateway {
    let url_template = format!("http://127.0.0.1:{}/MODEL/v1", upstream::PROXY_PORT);
    Gateway {
        name: "nginx",
        process,
        url_template,
        model_template: "MODEL",
        key: "none".into(),
    }
}

pub async fn tensorzero(peers: &Path, folder: &Path) -> Result<Gateway> {
    let models = MODELS.map(|model| {
        format!(
            "[models.{model}]\nrouting = ['fixed']\n[models.{model}.providers.fixed]\n\
             type = 'openai'\nmodel_name = 'fixed'\napi_base = '{}'\napi_key_location = 'none'\n",
            upstream::base_url(model)
        )
    });
    let file = folder.join("tensorzero.toml");
    let no_telemetry =
        "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false\n";
    fs::write(&file, no_telemetry.to_owned() + &models.concat())?;
    let mut command = Command::new(peers.join("bin/python"));
    command.args(["-c", TENSORZERO_SCRIPT]).arg(file);
    let mut process = Process::start(&mut command, &folder.join("tensorzero.log"))?;
    let url_template = process.wait_for(async |log| tensorzero_url(log)).await?;
    Ok(Gateway {
        name: "TensorZero",
        process,
        url_template,
        model_template: "tensorzero::model_name::MODEL",
        key: "none".into(),
    })
}

/// Finds the address that [`TENSORZERO_SCRIPT`] prints.
fn tensorzero_url(log: &str) -> Option<String> {
    let (_, rest) = log.split_once("Serving ")?;
    let (url, _) = rest.split_once('\n')?;
    Some(url.trim_end_matches('/').to_owned())
}

pub async fn litellm(peers: &Path, folder: &Path) -> Result<Gateway> {
    let models = MODELS.map(|model| {
        let settings = json!({
            "model": "openai/fixed",
            "api_base": upstream::base_url(model),
            "api_key": "none",
        });
        json!({"model_name": model, "litellm_params": settings})
    });
    let key = format!("sk-{ADMIN_TOKEN}");
    let config = json!({"model_list": models, "general_settings": {"master_key": key}});
    let file = folder.join("litellm.yaml");
    fs::write(&file, config.to_string())?;

    let mut command = Command::new(peers.join("bin/litellm"));
    command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command.env("LITELLM_LOG", "ERROR");
    command.args(["--host", "127.0.0.1", "--port", LITELLM_PORT]);
    command.args(["--num_workers", "2", "--config"]).arg(file);
    let mut process = Process::start(&mut command, &folder.join("litellm.log"))?;
    let url = format!("http://127.0.0.1:{LITELLM_PORT}");
    process
        .wait_for(async |_| reqwest::get(format!("{url}/health/liveliness")).await.ok())
        .await?;
    Ok(Gateway {
        name: "LiteLLM",
        process,
        url_template: format!("{url}/v1"),
        model_template: "MODEL",
        key,
    })
}

/// Starts Waypost with a priced provider and a route for each model, and a key that has a cap.
pub async fn waypost(binary: &Path, folder: &Path) -> Result<Gateway> {
    let server = Server::start(binary, folder).await?;
    for name in MODELS {
        let provider = json!({
            "name": name,
            "driver": "openaicompat",
            "base_url": upstream::base_url(name),
            "models": [{"id": "fixed", "input_usd_per_mtok": 0.15, "output_usd_per_mtok": 0.6}],
        });
        server.post("providers?validate=false", provider).await?;
        let route = json!({"name": name, "chain": [{"provider": name, "model": "fixed"}]});
        server.post("routes", route).await?;
    }
    let settings = json!({"name": "Benchmark", "scopes": ["chat"], "cap_usd": 1_000_000});
    let created = server.post("keys", settings).await?;
    Ok(Gateway {
        name: "Waypost",
        process: server.process,
        url_template: format!("{}/v1", server.url),
        model_template: "MODEL",
        key: created["key"].as_str().unwrap_or_default().to_owned(),
    })
}
