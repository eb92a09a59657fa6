//! This process among those that share the database. One connection of its own hears of their changes, shows which
//! secret key it has, contends for the lead, and is the first to notice that Postgres has gone.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use uuid::Uuid;

use super::change::CONFIGURED;

const DOCUMENTS: &str = "waypost documents";
const LEAD: &str = "waypost lead";
/// The first half of the shared lock whose second half stands for a secret key.
const KEY_LOCK: i32 = 0x5750_5354;
const BEAT: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(200);
/// Shorter than [`SESSION`]'s timeout, so a leader that is cut off gives up before Postgres frees its lock.
const PATIENCE: Duration = Duration::from_secs(5);
const SESSION: &str = "SET idle_session_timeout = '8s'";

#[derive(Clone)]
pub struct Replica(Arc<Shared>);

struct Shared {
    id: String,
    pool: PgPool,
    key_mark: i32,
    standing: watch::Sender<Standing>,
    wants_lead: AtomicBool,
    configured: watch::Sender<()>,
    documents: watch::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Postgres does not answer.
    Away,
    Following,
    Leading,
}

impl Replica {
    /// `None` if a process with another key is running. It lasts until the pool closes.
    pub async fn join(pool: &PgPool, key_mark: i32) -> sqlx::Result<Option<Self>> {
        let (wants_lead, configured, documents) = Default::default();
        let (id, pool, standing) = (
            Uuid::now_v7().to_string(),
            pool.clone(),
            watch::Sender::new(Standing::Following),
        );
        let replica = Self(Arc::new(Shared {
            id,
            pool,
            key_mark,
            standing,
            wants_lead,
            configured,
            documents,
        }));
        let mut listener = replica.connect().await?;
        let other_keys = sqlx::query_scalar!(
            r#"SELECT count(*) AS "count!" FROM pg_locks JOIN pg_database d ON d.oid = database
               WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 2
                 AND classid::bigint = $1::int AND objid::bigint <> $2::int"#,
            KEY_LOCK,
            key_mark
        );
        if other_keys.fetch_one(&mut listener).await? > 0 {
            return Ok(None);
        }
        let (mut closed, staying) = (replica.0.pool.close_event(), replica.clone());
        tokio::spawn(async move { closed.do_until(staying.stay(listener)).await });
        Ok(Some(replica))
    }

    /// Changes with each change of configuration by any process, and whenever one may have been missed.
    pub fn configuration_changes(&self) -> watch::Receiver<()> {
        self.0.configured.subscribe()
    }

    /// The same, for documents that another process has stored or removed.
    pub fn document_changes(&self) -> watch::Receiver<()> {
        self.0.documents.subscribe()
    }

    pub async fn announce_documents(&self) -> sqlx::Result<()> {
        sqlx::query!("SELECT FROM pg_notify($1, $2)", DOCUMENTS, self.0.id)
            .execute(&self.0.pool)
            .await
            .map(drop)
    }

    /// Runs `work` whenever this is the one replica that leads, and drops it the moment that it is not.
    pub async fn while_leading<F: Future>(&self, work: impl Fn() -> F) {
        self.0.wants_lead.store(true, Ordering::Relaxed);
        loop {
            self.until(|standing| standing == Standing::Leading).await;
            tokio::select! {
                biased;
                () = self.until(|standing| standing != Standing::Leading) => {}
                _ = work() => return,
            }
        }
    }

    /// Leaves the lead to another.
    pub fn resign(&self) {
        self.0.wants_lead.store(false, Ordering::Relaxed);
    }

    pub fn is_away(&self) -> bool {
        *self.0.standing.borrow() == Standing::Away
    }

    /// For work that would otherwise wait on a Postgres that is not there. `None` if it was given up.
    pub async fn unless_away<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.until(|standing| standing == Standing::Away) => None,
            done = work => Some(done),
        }
    }

    async fn until(&self, holds: impl Fn(Standing) -> bool) {
        let _ = self
            .0
            .standing
            .subscribe()
            .wait_for(|standing| holds(*standing))
            .await;
    }

    /// A connection that is merely cut is no outage, if the next one works.
    async fn stay(self, mut listener: PgListener) {
        loop {
            let ended = self.listen(listener).await;
            self.stand(Standing::Following);
            let mut failure = ended
                .err()
                .filter(|error| matches!(error, sqlx::Error::PoolTimedOut));
            listener = loop {
                if let Some(error) = failure.take() {
                    if self.stand(Standing::Away) {
                        tracing::warn!(
                            "Postgres is away, so new work is refused until it is back: {error}"
                        );
                    }
                    sleep(RETRY).await;
                }
                match patiently(self.connect()).await {
                    Ok(listener) => break listener,
                    Err(error) => failure = Some(error),
                }
            };
            if self.stand(Standing::Following) {
                tracing::info!("Postgres is back");
            }
            self.0.configured.send_replace(());
            self.0.documents.send_replace(());
        }
    }

    async fn connect(&self) -> sqlx::Result<PgListener> {
        // A pool would go on trying, where one connection fails at once.
        let options = self.0.pool.connect_options();
        PgConnection::connect_with(&options).await?.close().await?;
        // A pool of its own ends with the listener, and so no lock outlives that.
        let own = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None);
        let mut listener =
            PgListener::connect_with(&own.connect_lazy_with((*options).clone())).await?;
        listener.eager_reconnect(false);
        listener.listen_all([CONFIGURED, DOCUMENTS]).await?;
        sqlx::query(SESSION).execute(&mut listener).await?;
        sqlx::query!(
            "SELECT FROM pg_advisory_lock_shared($1, $2)",
            KEY_LOCK,
            self.0.key_mark
        )
        .execute(&mut listener)
        .await?;
        Ok(listener)
    }

    async fn listen(&self, mut listener: PgListener) -> sqlx::Result<()> {
        loop {
            patiently(self.contend(&mut listener)).await?;
            let next_beat = Instant::now() + BEAT;
            while let Ok(heard) = timeout_at(next_beat, listener.try_recv()).await {
                let heard = heard?.ok_or(sqlx::Error::Io(ErrorKind::ConnectionReset.into()))?;
                if heard.channel() == CONFIGURED {
                    self.0.configured.send_replace(());
                } else if heard.payload() != self.0.id {
                    self.0.documents.send_replace(());
                }
            }
        }
    }

    /// It is also the heartbeat, so it always asks Postgres something.
    async fn contend(&self, listener: &mut PgListener) -> sqlx::Result<()> {
        let (wants, leads) = (
            self.0.wants_lead.load(Ordering::Relaxed),
            *self.0.standing.borrow() == Standing::Leading,
        );
        if !wants {
            self.stand(Standing::Following);
        }
        let leads = sqlx::query_scalar!(
            r#"SELECT CASE WHEN $1 = $2::boolean THEN $2 WHEN $1 THEN pg_try_advisory_lock(hashtext($3))
                           ELSE NOT pg_advisory_unlock(hashtext($3)) END AS "leads!""#,
            wants,
            leads,
            LEAD
        );
        if leads.fetch_one(listener).await? && self.stand(Standing::Leading) {
            tracing::debug!("this replica leads");
        }
        Ok(())
    }

    /// Gives whether that is a change.
    fn stand(&self, new: Standing) -> bool {
        self.0
            .standing
            .send_if_modified(|standing| std::mem::replace(standing, new) != new)
    }
}

async fn patiently<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, work)
        .await
        .unwrap_or(Err(sqlx::Error::PoolTimedOut))
}
