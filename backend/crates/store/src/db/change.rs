//! The transaction in which the configuration is changed. It holds a lock, writes the audit trail,
//! and notifies every replica.

use std::ops::{Deref, DerefMut};

use sqlx::{PgConnection, PgPool, PgTransaction};
use waypost_api::Difference;
use waypost_core::error::{Error, Result};

use super::audit::{self, Actor, Configuration};

/// The name of the channel that announces changes. The lock that they take has the same name.
pub(super) const CONFIGURATION_CHANNEL: &str = "waypost configuration";

/// A change of configuration. It derefs to its connection, and dropping it rolls it back.
pub struct Change {
    tx: PgTransaction<'static>,
    audit: Option<PendingAudit>,
}

struct PendingAudit {
    actor: Actor,
    before: Configuration,
}

/// Begins a change of configuration. Changes run one at a time, so a check made in one still holds
/// at its commit.
///
/// `actor` is `None` only for what a release itself brings along, which leaves no audit trail.
pub async fn begin_change(pool: &PgPool, actor: impl Into<Option<&Actor>>) -> sqlx::Result<Change> {
    let actor = actor.into().cloned();
    let mut tx = pool.begin().await?;
    // Postgres delivers the notification only if the transaction commits.
    sqlx::query!(
        "SELECT FROM pg_advisory_xact_lock(hashtext($1)), pg_notify($1, '')",
        CONFIGURATION_CHANNEL
    )
    .execute(&mut *tx)
    .await?;

    let audit = match actor {
        Some(actor) => {
            let before = Configuration::read(&mut tx).await?;
            Some(PendingAudit { actor, before })
        }
        None => None,
    };
    Ok(Change { tx, audit })
}

impl Change {
    /// Returns what the change has done so far. A change without an actor reports nothing.
    pub async fn differences(&mut self) -> sqlx::Result<Vec<Difference>> {
        let Some(audit) = &self.audit else {
            return Ok(Vec::new());
        };
        let after = Configuration::read(&mut self.tx).await?;
        Ok(audit.before.differences(&after))
    }

    /// Writes the audit trail and commits.
    pub async fn commit(mut self) -> sqlx::Result<()> {
        let differences = self.differences().await?;
        if let Some(pending) = self.audit {
            audit::record(&mut self.tx, &pending.actor, differences).await?;
        }
        self.tx.commit().await
    }

    /// Commits, and then runs `reload` to refresh what is kept in memory, so that the next request
    /// sees the change.
    pub async fn commit_and(
        self,
        reload: impl Future<Output = sqlx::Result<()>> + Send + 'static,
    ) -> Result<()> {
        uninterrupted(async move {
            self.commit().await?;
            reload.await?;
            Ok(())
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

/// Runs a commit and what must follow it in a task of its own, so that both finish even if the
/// caller's connection closes in between.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(Error::internal)?
}
