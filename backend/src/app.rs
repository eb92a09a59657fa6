//! Builds the state that every entry point shares.

use std::sync::Arc;

use sqlx::PgPool;

use crate::agents::Agents;
use crate::auth::Auth;
use crate::chat::Chats;
use crate::config::Config;
use crate::gateway::Gateway;
use crate::ledger::{Metrics, Statistics};
use crate::runs::Runs;
use crate::secrets::Secrets;

pub struct App {
    pub config: Config,
    pub pool: PgPool,
    pub auth: Auth,
    pub secrets: Secrets,
    pub metrics: Arc<Metrics>,
    pub runs: Runs,
    pub gateway: Gateway,
    pub agents: Agents,
    pub chats: Chats,
}

impl App {
    pub async fn open(pool: PgPool, config: Config) -> anyhow::Result<Self> {
        let auth = Auth::new(pool.clone())?;
        let secrets = Secrets::open(pool.clone(), &config).await?;
        let metrics = Arc::new(Metrics::new()?);
        let statistics = Statistics::from_ledger(&pool).await?;
        let runs = Runs::new(pool.clone(), metrics.clone(), statistics.clone());
        let gateway = Gateway::open(pool.clone(), secrets.clone(), runs.clone(), statistics, config.deadlines).await?;
        let agents = Agents::new(pool.clone(), gateway.clone());
        let chats = Chats::new(pool.clone(), runs.clone(), gateway.clone(), agents.clone());
        Ok(Self { config, pool, auth, secrets, metrics, runs, gateway, agents, chats })
    }
}
