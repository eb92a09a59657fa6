//! Starts each gateway in front of the upstream. Only Waypost checks a key against its own, and only it logs.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use sqlx::PgPool;

use super::upstream::{self, MODELS};
use crate::process::Process;
use crate::server::{ADMIN_TOKEN, Server};

const LITELLM_PORT: &str = "18702";
const TENSORZERO: &str = "
import signal, sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False)
print('Serving', gateway.base_url, flush=True)
signal.pause()";

pub struct Gateway {
    pub name: &'static str,
    pub process: Process,
    /// `MODEL` in these stands for one of the upstream's.
    pub base_url: String,
    pub model: &'static str,
    pub key: String,
}

pub fn nginx(process: Process) -> Gateway {
    let base_url = format!("http://127.0.0.1:{}/MODEL/v1", upstream::PROXY_PORT);
    Gateway {
        name: "nginx",
        process,
        base_url,
        model: "MODEL",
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
    let quiet =
        "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false\n";
    fs::write(&file, quiet.to_owned() + &models.concat())?;
    let mut command = Command::new(peers.join("bin/python"));
    let mut process = Process::start(
        command.args(["-c", TENSORZERO]).arg(file),
        &folder.join("tensorzero.log"),
    )?;
    let address = async |log: &str| {
        Some(
            log.split_once("Serving ")?
                .1
                .split_once('\n')?
                .0
                .trim_end_matches('/')
                .to_owned(),
        )
    };
    let base_url = process.until(address).await?;
    Ok(Gateway {
        name: "TensorZero",
        process,
        base_url,
        model: "tensorzero::model_name::MODEL",
        key: "none".into(),
    })
}

pub async fn litellm(peers: &Path, folder: &Path) -> Result<Gateway> {
    let models = MODELS.map(|model| {
        let settings = json!({"model": "openai/fixed", "api_base": upstream::base_url(model), "api_key": "none"});
        json!({"model_name": model, "litellm_params": settings})
    });
    let (file, key) = (folder.join("litellm.yaml"), format!("sk-{ADMIN_TOKEN}"));
    fs::write(
        &file,
        json!({"model_list": models, "general_settings": {"master_key": key}}).to_string(),
    )?;
    let mut command = Command::new(peers.join("bin/litellm"));
    command.envs([
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ("LITELLM_LOG", "ERROR"),
    ]);
    command
        .args([
            "--host",
            "127.0.0.1",
            "--port",
            LITELLM_PORT,
            "--num_workers",
            "2",
            "--config",
        ])
        .arg(file);
    let mut process = Process::start(&mut command, &folder.join("litellm.log"))?;
    let url = format!("http://127.0.0.1:{LITELLM_PORT}");
    process
        .until(async |_| reqwest::get(format!("{url}/health/liveliness")).await.ok())
        .await?;
    Ok(Gateway {
        name: "LiteLLM",
        process,
        base_url: format!("{url}/v1"),
        model: "MODEL",
        key,
    })
}

/// With its Postgres.
pub async fn waypost(binary: &Path, folder: &Path) -> Result<(Gateway, PgPool)> {
    let server = Server::start(binary, folder).await?;
    for name in MODELS {
        let models =
            json!([{"id": "fixed", "input_usd_per_mtok": 0.15, "output_usd_per_mtok": 0.6}]);
        let provider = json!({"name": name, "driver": "openaicompat", "base_url": upstream::base_url(name), "models": models});
        server.post("providers?validate=false", provider).await?;
        server
            .post(
                "routes",
                json!({"name": name, "chain": [{"provider": name, "model": "fixed"}]}),
            )
            .await?;
    }
    let key = server
        .post(
            "keys",
            json!({"name": "Benchmark", "scopes": ["chat"], "cap_usd": 1_000_000}),
        )
        .await?;

    let socket = folder.join("waypost/socket");
    let ledger = PgPool::connect(&format!(
        "postgres://waypost@localhost/postgres?host={}",
        socket.display()
    ))
    .await?;
    let durable =
        "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'";
    ensure!(
        sqlx::query_scalar::<_, bool>(durable)
            .fetch_one(&ledger)
            .await?,
        "Postgres does not flush its commits."
    );
    let (base_url, key) = (
        format!("{}/v1", server.url),
        key["key"].as_str().unwrap_or_default().to_owned(),
    );
    Ok((
        Gateway {
            name: "Waypost",
            process: server.process,
            base_url,
            model: "MODEL",
            key,
        },
        ledger,
    ))
}
