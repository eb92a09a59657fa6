//! Builds the state that every entry point shares.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use chrono::Utc;
use sqlx::PgPool;
use waypost_agents::Agents;
use waypost_agents::memory::Memories;
use waypost_calls::Calls;
use waypost_channels::Channels;
use waypost_chat::Chats;
use waypost_core::config::Config;
use waypost_decisions::Decisions;
use waypost_evaluation::Evals;
use waypost_gateway::Gateway;
use waypost_knowledge::Knowledge;
use waypost_ledger::{Metrics, Statistics, Window};
use waypost_maintenance::retention;
use waypost_missions::Missions;
use waypost_runs::Runs;
use waypost_store::auth::Auth;
use waypost_store::db::Replica;
use waypost_store::secrets::Secrets;
use waypost_tools::Tools;

/// After a reload has failed.
const RETRY: Duration = Duration::from_millis(500);
/// How long a Postgres that has fallen silent may delay the exit.
const LAST_WRITES: Duration = Duration::from_secs(10);

/// What it takes to ask a model. It begins no work by itself.
pub struct Core {
    pub replica: Replica,
    pub secrets: Secrets,
    pub metrics: Arc<Metrics>,
    pub runs: Runs,
    pub gateway: Gateway,
}

impl Core {
    pub async fn open(pool: &PgPool, config: &Config) -> anyhow::Result<Self> {
        let secrets = Secrets::open(pool.clone(), config).await?;
        let replica = Replica::join(pool, secrets.key().mark).await?.with_context(|| {
            let place = secrets.key().place();
            format!("A replica with another secret key than the one in {place} is running, so give all the same WAYPOST_SECRET_KEY.")
        })?;
        let (metrics, statistics) = (
            Arc::new(Metrics::new()?),
            Statistics::from_ledger(pool).await?,
        );
        let runs = Runs::open(
            pool.clone(),
            replica.clone(),
            metrics.clone(),
            statistics.clone(),
        )
        .await?;
        let gateway = Gateway::open(
            pool.clone(),
            secrets.clone(),
            runs.clone(),
            statistics,
            config,
        )
        .await?;
        Ok(Self {
            replica,
            secrets,
            metrics,
            runs,
            gateway,
        })
    }
}

pub struct App {
    pub config: Config,
    pub pool: PgPool,
    pub replica: Replica,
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
        let Core {
            replica,
            secrets,
            metrics,
            runs,
            gateway,
        } = Core::open(&pool, &config).await?;
        let auth = Auth::open(pool.clone()).await?;
        let decisions = Decisions::new(pool.clone(), runs.clone(), gateway.clone());
        let knowledge = Knowledge::open(
            pool.clone(),
            replica.clone(),
            runs.clone(),
            gateway.clone(),
            &config,
        )
        .await?;
        let memories = Memories::new(pool.clone(), runs.clone(), gateway.clone());
        let tools = Tools::open(
            pool.clone(),
            secrets.clone(),
            knowledge.clone(),
            decisions.clone(),
            &config,
        )
        .await?;
        waypost_agents::install_starters(&pool).await?;
        let agents = Agents::new(
            pool.clone(),
            runs.clone(),
            gateway.clone(),
            decisions.clone(),
            tools.clone(),
            memories.clone(),
        );
        let chats = Chats::new(
            pool.clone(),
            runs.clone(),
            gateway.clone(),
            agents.clone(),
            memories.clone(),
            tools.clone(),
        );
        let calls = Calls::new(runs.clone(), gateway.clone(), agents.clone());
        let evals = Evals::new(
            pool.clone(),
            runs.clone(),
            gateway.clone(),
            knowledge.clone(),
            decisions.clone(),
            agents.clone(),
        );
        let channels = Channels::new(
            pool.clone(),
            auth.clone(),
            secrets.clone(),
            runs.clone(),
            gateway.clone(),
            chats.clone(),
        )?;
        let missions = Missions::open(pool.clone(), auth.clone(), runs.clone(), agents.clone());
        Ok(Self {
            config,
            pool,
            replica,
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

    /// What every replica does beside its requests, and what only the one that leads does. It goes on until it is dropped.
    pub async fn keep_up(&self) {
        let lead = || async {
            let removing = retention::keep_removing(&self.pool, &self.replica, &self.agents);
            tokio::join!(
                self.channels.serve(),
                self.evals.keep_interrupting_the_dead(),
                removing
            )
        };
        tokio::join!(
            self.follow_changes(),
            self.runs.keep_tally(),
            self.replica.while_leading(lead)
        );
    }

    /// Takes up what another replica, or a command, changes. It also reloads at midnight, when prices can change.
    async fn follow_changes(&self) {
        let mut changes = self.replica.configuration_changes();
        loop {
            let reloaded = self.replica.unless_away(async {
                self.runs.reload().await?;
                self.auth.reload().await?;
                self.gateway.reload().await?;
                self.knowledge.reload().await?;
                self.channels.note_change();
                self.tools.reload().await
            });
            match reloaded.await {
                Some(Ok(())) => {
                    let now = Utc::now();
                    let until_midnight = (Window::day(now).end - now).to_std().unwrap_or_default();
                    let _ = tokio::time::timeout(until_midnight, changes.changed()).await;
                }
                _ => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// Begins no more work by itself, and resolves when what is under way has ended.
    pub async fn drain(&self) {
        self.wind_down();
        self.runs.drained().await;
    }

    fn wind_down(&self) {
        self.replica.resign();
        self.missions.stop_claiming();
        self.knowledge.close();
    }

    /// Interrupts what is left, and waits until every run is recorded.
    pub async fn close(&self) {
        self.wind_down();
        let recorded = async {
            self.runs.close().await;
            self.evals.close().await;
            self.missions.close().await;
        };
        if tokio::time::timeout(LAST_WRITES, recorded).await.is_err() {
            tracing::warn!(
                "Postgres did not take the last writes, so what was under way will read as interrupted"
            );
        }
        self.tools.close();
    }
}
