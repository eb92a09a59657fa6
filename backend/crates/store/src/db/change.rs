//! A change of configuration: it takes its turn, leaves its audit trail, and is announced to every process.

use std::ops::{Deref, DerefMut};

use sqlx::{PgConnection, PgPool, PgTransaction};
use waypost_api::Difference;
use waypost_core::error::Result;

use super::audit::{self, Actor, Configuration};

/// The name of the lock that changes take, and of the channel that announces them.
pub(super) const CONFIGURED: &str = "waypost configuration";

pub struct Change {
    tx: PgTransaction<'static>,
    audited: Option<(Actor, Configuration)>,
}

/// Changes take turns, so a check made in one still holds at its commit. `by` is `None` only for what a release
/// itself brings along.
pub async fn configure(pool: &PgPool, by: impl Into<Option<&Actor>>) -> sqlx::Result<Change> {
    let by = by.into().cloned();
    let mut tx = pool.begin().await?;
    sqlx::query!(
        "SELECT FROM pg_advisory_xact_lock(hashtext($1)), pg_notify($1, '')",
        CONFIGURED
    )
    .execute(&mut *tx)
    .await?;
    let audited = match by {
        Some(by) => Some((by, Configuration::read(&mut tx).await?)),
        None => None,
    };
    Ok(Change { tx, audited })
}

impl Change {
    /// So far. One that nobody made has none.
    pub async fn differences(&mut self) -> sqlx::Result<Vec<Difference>> {
        let Some((_, before)) = &self.audited else {
            return Ok(Vec::new());
        };
        Ok(before.differences(&Configuration::read(&mut self.tx).await?))
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        let differences = self.differences().await?;
        if let Some((by, _)) = self.audited {
            audit::record(&mut self.tx, &by, differences).await?;
        }
        self.tx.commit().await
    }

    /// For what is kept in memory, so that the next request sees the change.
    pub async fn commit_and(
        self,
        reload: impl Future<Output = sqlx::Result<()>> + Send + 'static,
    ) -> Result<()> {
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
