//! A change of configuration: it takes its turn, leaves its audit trail, and is announced to every process.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use sqlx::postgres::PgListener;
use sqlx::{PgConnection, PgPool, PgTransaction};

use super::audit::{Actor, Configuration};
use crate::error::Result;

/// The name of the lock that changes take, and of the channel that announces them.
const CONFIGURED: &str = "waypost configuration";

pub struct Change {
    tx: PgTransaction<'static>,
    audited: Option<(Actor, Configuration)>,
}

/// Changes take turns, so a check made in one still holds at its commit. `by` is `None` only for what a release
/// itself brings along.
pub async fn configure(pool: &PgPool, by: impl Into<Option<&Actor>>) -> sqlx::Result<Change> {
    let by = by.into().cloned();
    let mut tx = pool.begin().await?;
    sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtext($1)), pg_notify($1, '')", CONFIGURED)
        .execute(&mut *tx)
        .await?;
    let audited = match by {
        Some(by) => Some((by, Configuration::read(&mut tx).await?)),
        None => None,
    };
    Ok(Change { tx, audited })
}

impl Change {
    pub async fn commit(mut self) -> sqlx::Result<()> {
        if let Some((by, before)) = self.audited {
            before.record_changes(&mut self.tx, &by).await?;
        }
        self.tx.commit().await
    }

    /// For what is kept in memory, so that the next request sees the change.
    pub async fn commit_and(self, reload: impl Future<Output = sqlx::Result<()>> + Send + 'static) -> Result<()> {
        super::uninterrupted(async move {
            self.commit().await?;
            Ok(reload.await?)
        })
        .await
    }
}

impl Deref for Change {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.tx
    }
}

impl DerefMut for Change {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.tx
    }
}

/// Calls `reload` after each change by any process, and whenever one may have been missed. Ends when the pool closes.
pub async fn on_configured<F: Future<Output = sqlx::Result<()>>>(pool: &PgPool, reload: impl Fn() -> F) {
    let listen = || async {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(CONFIGURED).await?;
        reload().await?;
        while listener.try_recv().await?.is_some() {
            reload().await?;
        }
        sqlx::Result::Ok(())
    };
    while !matches!(listen().await, Err(sqlx::Error::PoolClosed)) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
