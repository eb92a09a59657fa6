//! Builds the state that every entry point shares.

use std::sync::Arc;

use chrono::Utc;
use sqlx::PgPool;

use crate::agents::{self, Agents};
use crate::auth::Auth;
use crate::calls::Calls;
use crate::channels::Channels;
use crate::chat::Chats;
use crate::config::Config;
use crate::db;
use crate::decisions::Decisions;
use crate::evals::Evals;
use crate::gateway::Gateway;
use crate::knowledge::Knowledge;
use crate::ledger::{Metrics, Statistics, Tally};
use crate::memory::Memories;
use crate::missions::Missions;
use crate::runs::Runs;
use crate::secrets::Secrets;
use crate::tools::Tools;

pub struct App {
    pub config: Config,
    pub pool: PgPool,
    pub auth: Auth,
    pub secrets: Secrets,
    pub metrics: Arc<Metrics>,
    pub runs: Runs,
    pub gateway: Gateway,
    pub decisions: Decisions,
    pub knowledge: Knowledge,
    pub memories: Memories,
    pub tools: Tools,
    pub agents: Agents,
    pub chats: Chats,
    pub calls: Calls,
    pub channels: Channels,
    pub evals: Evals,
    pub missions: Missions,
}

impl App {
    pub async fn open(pool: PgPool, config: Config) -> anyhow::Result<Self> {
        let auth = Auth::open(pool.clone()).await?;
        let secrets = Secrets::open(pool.clone(), &config).await?;
        let metrics = Arc::new(Metrics::new()?);
        let statistics = Statistics::from_ledger(&pool).await?;
        let tally = Tally::from_ledger(&pool, Utc::now()).await?;
        let runs = Runs::open(pool.clone(), metrics.clone(), statistics.clone(), tally).await?;
        let gateway = Gateway::open(pool.clone(), secrets.clone(), runs.clone(), statistics, &config).await?;
        let decisions = Decisions::new(pool.clone(), runs.clone(), gateway.clone());
        let knowledge = Knowledge::open(pool.clone(), runs.clone(), gateway.clone(), &config).await?;
        let memories = Memories::new(pool.clone(), runs.clone(), gateway.clone());
        let tools = Tools::open(pool.clone(), secrets.clone(), knowledge.clone(), decisions.clone()).await?;
        agents::install_starters(&pool).await?;
        let agents = Agents::new(
            pool.clone(),
            runs.clone(),
            gateway.clone(),
            decisions.clone(),
            tools.clone(),
            memories.clone(),
        );
        let chats =
            Chats::new(pool.clone(), runs.clone(), gateway.clone(), agents.clone(), memories.clone(), tools.clone());
        let calls = Calls::new(runs.clone(), gateway.clone(), agents.clone());
        let evals = Evals::open(
            pool.clone(),
            runs.clone(),
            gateway.clone(),
            knowledge.clone(),
            decisions.clone(),
            agents.clone(),
        )
        .await?;
        let channels =
            Channels::open(pool.clone(), auth.clone(), secrets.clone(), runs.clone(), gateway.clone(), chats.clone())
                .await?;
        let missions = Missions::open(pool.clone(), auth.clone(), runs.clone(), agents.clone());
        Ok(Self {
            config,
            pool,
            auth,
            secrets,
            metrics,
            runs,
            gateway,
            decisions,
            knowledge,
            memories,
            tools,
            agents,
            chats,
            calls,
            channels,
            evals,
            missions,
        })
    }

    /// Takes up what another process changes, such as prices imported on the command line.
    pub async fn follow_changes(self: Arc<Self>) {
        let reload = || async {
            self.runs.reload().await?;
            self.gateway.reload().await?;
            self.auth.reload().await?;
            self.knowledge.reload().await?;
            self.channels.reload().await?;
            self.tools.reload().await
        };
        db::on_configured(&self.pool, reload).await;
    }

    /// Ends the background work, and waits until every run is recorded.
    pub async fn close(&self) {
        self.channels.close();
        self.missions.stop_claiming();
        self.knowledge.close();
        self.runs.close().await;
        self.evals.close().await;
        self.missions.close().await;
        self.tools.close();
    }
}
