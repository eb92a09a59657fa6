//! Builds the state that every entry point shares.

use std::sync::Arc;

use chrono::Utc;
use sqlx::PgPool;

use crate::agents::Agents;
use crate::auth::Auth;
use crate::calls::Calls;
use crate::chat::Chats;
use crate::config::Config;
use crate::db;
use crate::gateway::Gateway;
use crate::ledger::{Metrics, Statistics, Tally};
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
    pub calls: Calls,
}

impl App {
    pub async fn open(pool: PgPool, config: Config) -> anyhow::Result<Self> {
        let auth = Auth::open(pool.clone()).await?;
        let secrets = Secrets::open(pool.clone(), &config).await?;
        let metrics = Arc::new(Metrics::new()?);
        let statistics = Statistics::from_ledger(&pool).await?;
        let tally = Tally::from_ledger(&pool, Utc::now()).await?;
        let runs = Runs::new(pool.clone(), metrics.clone(), statistics.clone(), tally);
        let gateway = Gateway::open(pool.clone(), secrets.clone(), runs.clone(), statistics, config.deadlines).await?;
        let agents = Agents::new(pool.clone(), gateway.clone());
        let chats = Chats::new(pool.clone(), runs.clone(), gateway.clone(), agents.clone());
        let calls = Calls::new(runs.clone(), gateway.clone(), agents.clone());
        Ok(Self { config, pool, auth, secrets, metrics, runs, gateway, agents, chats, calls })
    }

    /// Takes up what another process changes, such as prices imported on the command line.
    pub async fn follow_changes(self: Arc<Self>) {
        let reload = || async { self.gateway.reload().await.and(self.auth.reload().await) };
        db::on_configured(&self.pool, reload).await;
    }
}
