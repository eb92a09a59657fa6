//! Telegram and Discord as entry points to a chat. A message is in the inbox before its messenger hears that it came,
//! and a reply is in the outbox until its messenger has taken it, so every task here may be dropped at any moment.
//! Only the replica that leads runs them.

mod alerts;
mod bots;
mod inbox;
mod links;
mod markup;
mod messenger;
mod outbox;
mod turns;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use waypost_chat::Chats;
use waypost_core::error::{Error, Result};
use waypost_gateway::Gateway;
use waypost_runs::Runs;
use waypost_store::auth::Auth;
use waypost_store::secrets::Secrets;

use self::bots::Access;
pub use self::outbox::tell;

/// How often to look for replies whose wait is over.
const TICK: Duration = Duration::from_millis(500);
/// After the database has failed.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Channels {
    pool: PgPool,
    auth: Auth,
    secrets: Secrets,
    runs: Runs,
    gateway: Gateway,
    chats: Chats,
    http: reqwest::Client,
    reconfigured: Arc<Notify>,
    wake: Arc<Notify>,
}

/// A link has three, and each takes one thing at a time, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Messages,
    /// Those that must not wait for an answer to end.
    Commands,
    Replies,
}

impl Channels {
    pub fn new(
        pool: PgPool,
        auth: Auth,
        secrets: Secrets,
        runs: Runs,
        gateway: Gateway,
        chats: Chats,
    ) -> anyhow::Result<Self> {
        let (http, (reconfigured, wake)) = (messenger::client()?, Default::default());
        Ok(Self {
            pool,
            auth,
            secrets,
            runs,
            gateway,
            chats,
            http,
            reconfigured,
            wake,
        })
    }

    /// Once the secrets have been read again too.
    pub fn note_change(&self) {
        self.reconfigured.notify_one();
    }

    /// Receives, answers and sends, until it is dropped.
    pub async fn serve(&self) {
        let (mut busy, mut tasks, mut alerts) = (HashSet::new(), JoinSet::new(), alerts::timer());
        let (mut receivers, mut is_stale) = (HashMap::new(), true);
        loop {
            is_stale = is_stale && self.follow_bots(&mut receivers).await.is_err();
            let has_bots = !receivers.is_empty();
            let waiting = if has_bots {
                self.waiting().await
            } else {
                Ok(Vec::new())
            };
            let is_down = waiting.is_err() || is_stale;
            for lane in waiting
                .unwrap_or_default()
                .into_iter()
                .filter(|lane| busy.insert(*lane))
            {
                tasks.spawn(self.clone().work_on(lane));
            }
            tokio::select! {
                () = self.reconfigured.notified() => is_stale = true,
                () = self.wake.notified() => {}
                () = tokio::time::sleep(if is_down { PAUSE } else { TICK }), if has_bots || is_down => {}
                _ = alerts.tick(), if has_bots && !is_down => drop(self.send_alerts().await),
                Some(done) = tasks.join_next() => drop(done.map(|lane| busy.remove(&lane)).map_err(Error::internal)),
            }
        }
    }

    /// Starts and stops tasks, until each enabled channel has one that receives for it.
    async fn follow_bots(
        &self,
        receivers: &mut HashMap<Access, AbortOnDropHandle<()>>,
    ) -> sqlx::Result<()> {
        let enabled = bots::enabled(&self.pool).await?;
        receivers.retain(|access, _| enabled.contains(access));
        for access in enabled {
            receivers.entry(access.clone()).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(self.clone().keep_receiving(access)))
            });
        }
        Ok(())
    }

    async fn work_on(self, (link, lane): (Uuid, Lane)) -> (Uuid, Lane) {
        let outcome = match lane {
            Lane::Messages | Lane::Commands => self.answer_next(link, lane == Lane::Commands).await,
            Lane::Replies => self.deliver_next(link).await,
        };
        if outcome.is_err() {
            tokio::time::sleep(PAUSE).await;
        }
        (link, lane)
    }

    async fn waiting(&self) -> Result<Vec<(Uuid, Lane)>> {
        let rows = sqlx::query!(
            r#"SELECT link_id AS "link!", is_urgent
               FROM (SELECT link_id, is_urgent FROM inbox WHERE message IS NOT NULL
                     UNION SELECT link_id, NULL FROM outbox
                           WHERE id IN (SELECT min(id) FROM outbox GROUP BY link_id) AND not_before <= now()) AS waiting
               JOIN links ON links.id = link_id JOIN channels ON channels.id = channel_id WHERE enabled"#
        );
        let lane = |is_urgent: Option<bool>| {
            is_urgent.map_or(Lane::Replies, |is| {
                if is { Lane::Commands } else { Lane::Messages }
            })
        };
        Ok(rows
            .map(|row| (row.link, lane(row.is_urgent)))
            .fetch_all(&self.pool)
            .await?)
    }
}
