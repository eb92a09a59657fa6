//! Finds the runs that are under way, in this process or in other replicas, and stops them.

use std::sync::Arc;

use futures_util::future::try_join_all;
use sqlx::PgConnection;
use tokio::time::Instant;
use uuid::Uuid;
use waypost_api::{RunKind, Status};
use waypost_core::error::{Error, Result};
use waypost_store::auth::RunReader;

use crate::Runs;
use crate::live::LiveRun;
use crate::shared::POLL_INTERVAL;

/// A run that another replica has under way.
pub(crate) struct RemoteRun {
    pub id: Uuid,
    pub kind: RunKind,
}

impl Runs {
    /// Stops a run, and waits for its end. A run that has ended stays as it is.
    pub async fn stop(&self, owner: Uuid, id: Uuid) -> Result<()> {
        if let Some(live) = self.shared.live.get(id)
            && live.owner == owner
        {
            live.stop.cancel();
            live.ended.cancelled().await;
            return Ok(());
        }

        // The run's replica sees the request with its next heartbeat. If that replica has died, the
        // run is soon marked as interrupted.
        let deadline = Instant::now() + self.dead_after() * 2;
        loop {
            let is_running = sqlx::query_scalar!(
                r#"UPDATE runs SET stop_requested = true WHERE id = $1 AND owner_id = $2
                   RETURNING status = 'running' AS "is_running!""#,
                id,
                owner
            )
            .fetch_optional(&self.shared.pool)
            .await?
            .ok_or_else(|| Error::not_found("run", id))?;
            if !is_running || Instant::now() >= deadline {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Stops every run that the reader can see. Returns their kinds, once they have ended.
    pub async fn stop_all(&self, reader: RunReader) -> Result<Vec<RunKind>> {
        let owner = reader.owner;
        // An eval's held-out run is never shown, but its owner can stop it all the same.
        let may_stop =
            |kind: RunKind| reader.limited_key.is_none() || !reader.hidden_kinds().contains(&kind);

        let mut local = self.running_here();
        local.retain(|live| live.owner == owner && may_stop(live.kind));
        for live in &local {
            live.stop.cancel();
        }

        let mut connection = self.shared.pool.acquire().await?;
        let mut remote = self.running_elsewhere(&mut connection, Some(owner)).await?;
        drop(connection);
        remote.retain(|run| may_stop(run.kind));
        let stopping: Vec<_> = remote.iter().map(|run| self.stop(owner, run.id)).collect();
        try_join_all(stopping).await?;

        let mut stopped = wait_until_stopped(local).await;
        stopped.extend(remote.iter().map(|run| run.kind));
        Ok(stopped)
    }

    /// Counts the runs that are under way: one person's, or everyone's. Commands are left out.
    pub async fn count_running(&self, owner: Option<Uuid>) -> Result<usize> {
        let local = self
            .running_here()
            .iter()
            .filter(|live| owner.is_none_or(|owner| owner == live.owner))
            .count();
        let mut connection = self.shared.pool.acquire().await?;
        let remote = self.running_elsewhere(&mut connection, owner).await?;
        Ok(local + remote.len())
    }

    /// Returns the runs that this process has under way, except for commands.
    pub(crate) fn running_here(&self) -> Vec<Arc<LiveRun>> {
        let mut runs = self.shared.live.all();
        runs.retain(|live| live.kind != RunKind::Command && live.status() == Status::Running);
        runs
    }

    /// Returns the runs that other replicas have under way, except for commands.
    pub(crate) async fn running_elsewhere(
        &self,
        connection: &mut PgConnection,
        owner: Option<Uuid>,
    ) -> sqlx::Result<Vec<RemoteRun>> {
        let local_ids = self.shared.live.ids();
        sqlx::query_as!(
            RemoteRun,
            r#"SELECT id, kind AS "kind: RunKind" FROM runs
               WHERE status = 'running' AND kind <> 'command' AND id <> ALL($1)
                 AND ($2::uuid IS NULL OR owner_id = $2)"#,
            &local_ids,
            owner
        )
        .fetch_all(connection)
        .await
    }
}

/// Waits for runs that were asked to stop, and returns their kinds. Those that came to their own
/// end first are left out.
pub(crate) async fn wait_until_stopped(runs: Vec<Arc<LiveRun>>) -> Vec<RunKind> {
    let mut kinds = Vec::new();
    for live in runs {
        live.ended.cancelled().await;
        if live.status() == Status::Stopped {
            kinds.push(live.kind);
        }
    }
    kinds
}
