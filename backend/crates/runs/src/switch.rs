//! The kill switch, and stopping many runs at once. A run that begins while the switch is engaged is halted from its
//! start, and a halted run issues no step.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::try_join_all;
use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{KillSwitch, RunKind, Status};
use waypost_core::error::{Error, Kind, Result};
use waypost_store::auth::RunReader;
use waypost_store::db::{self, Actor};

use super::{Live, Runs};

pub(super) const ENGAGED: &str =
    "The kill switch is engaged, so no model is asked. An admin can release it with /resume.";

#[derive(Default)]
pub(super) struct Switch {
    /// Changes only under the lock of the live runs, so that no run slips in between.
    is_engaged: AtomicBool,
    /// Reloads take turns, so that an older read never replaces a newer one.
    reloading: tokio::sync::Mutex<()>,
}

impl Runs {
    pub async fn kill_switch(&self) -> sqlx::Result<KillSwitch> {
        let switch = sqlx::query_as!(
            KillSwitch,
            r#"SELECT engaged_at IS NOT NULL AS "engaged!", engaged_at, engaged_by FROM kill_switch"#
        );
        switch.fetch_one(&self.0.pool).await
    }

    /// Gives the kinds of the runs that it stopped, once those of this process have ended.
    pub async fn set_kill_switch(&self, by: &Actor, engaged: bool) -> Result<Vec<RunKind>> {
        let mut change = db::configure(&self.0.pool, by).await?;
        sqlx::query!(
            "UPDATE kill_switch SET engaged_at = CASE WHEN $1 THEN coalesce(engaged_at, now()) END,
                                    engaged_by = CASE WHEN $1 THEN coalesce(engaged_by, $2) END",
            engaged,
            by.who
        )
        .execute(&mut *change)
        .await?;
        let elsewhere = if engaged {
            self.elsewhere(&mut change, None).await?
        } else {
            Vec::new()
        };
        let (mut going, runs) = (self.going(), self.clone());
        change
            .commit_and(async move { runs.reload().await })
            .await?;
        going.retain(|live| engaged && live.is_killed.load(Ordering::Acquire));
        Ok(stopped(going)
            .await
            .into_iter()
            .chain(elsewhere.into_iter().map(|(_, kind)| kind))
            .collect())
    }

    /// Stops every run that the reader can see. Gives their kinds, once they have ended.
    pub async fn stop_all(&self, reader: RunReader) -> Result<Vec<RunKind>> {
        let owner = reader.owner;
        // An eval's held-out run is never shown, and its owner stops it all the same.
        let may_stop =
            |kind: &RunKind| reader.limited_key.is_none() || !reader.hidden_kinds().contains(kind);
        let mut going = self.going();
        going.retain(|live| live.owner == owner && may_stop(&live.kind));
        going.iter().for_each(|live| live.stop.cancel());
        let mut elsewhere = self
            .elsewhere(&mut *self.0.pool.acquire().await?, Some(owner))
            .await?;
        elsewhere.retain(|(_, kind)| may_stop(kind));
        let elsewhere = try_join_all(
            elsewhere
                .into_iter()
                .map(async |(id, kind)| self.stop(owner, id).await.map(|()| kind)),
        )
        .await?;
        Ok([stopped(going).await, elsewhere].concat())
    }

    /// How many are under way: one person's, or everyone's.
    pub async fn count_going(&self, owner: Option<Uuid>) -> Result<usize> {
        let here = self
            .going()
            .iter()
            .filter(|live| owner.is_none_or(|owner| owner == live.owner))
            .count();
        Ok(here
            + self
                .elsewhere(&mut *self.0.pool.acquire().await?, owner)
                .await?
                .len())
    }

    pub async fn reload(&self) -> sqlx::Result<()> {
        let _turn = self.0.switch.reloading.lock().await;
        let engaged = self.kill_switch().await?.engaged;
        let all = self.0.live.lock();
        self.0.switch.is_engaged.store(engaged, Ordering::Relaxed);
        all.values().for_each(|live| self.apply_switch(live));
        Ok(())
    }

    /// For a request to a provider that is no step, and for work that can wait.
    pub fn require_released(&self) -> Result<()> {
        if self.0.switch.is_engaged.load(Ordering::Relaxed) {
            Err(engaged())
        } else {
            Ok(())
        }
    }

    pub(super) fn apply_switch(&self, live: &Live) {
        if self.0.switch.is_engaged.load(Ordering::Relaxed) && live.kind != RunKind::Command {
            live.is_killed.store(true, Ordering::Release);
            live.stop.cancel();
        }
    }

    /// Those that other replicas have under way.
    async fn elsewhere(
        &self,
        connection: &mut PgConnection,
        owner: Option<Uuid>,
    ) -> sqlx::Result<Vec<(Uuid, RunKind)>> {
        let ours: Vec<_> = self.0.live.lock().keys().copied().collect();
        let theirs = sqlx::query!(
            r#"SELECT id, kind AS "kind: RunKind" FROM runs
               WHERE status = 'running' AND kind <> 'command' AND id <> ALL($1) AND ($2::uuid IS NULL OR owner_id = $2)"#,
            &ours,
            owner
        );
        theirs
            .map(|run| (run.id, run.kind))
            .fetch_all(connection)
            .await
    }

    fn going(&self) -> Vec<Arc<Live>> {
        let mut all: Vec<_> = self.0.live.lock().values().cloned().collect();
        all.retain(|live| {
            live.kind != RunKind::Command && live.record.lock().run.status == Status::Running
        });
        all
    }
}

pub(super) fn engaged() -> Error {
    Error::new(Kind::KillSwitch, ENGAGED)
}

/// Leaves out those that came to their own end first.
async fn stopped(runs: Vec<Arc<Live>>) -> Vec<RunKind> {
    let mut kinds = Vec::new();
    for live in runs {
        live.ended.cancelled().await;
        kinds.extend((live.record.lock().run.status == Status::Stopped).then_some(live.kind));
    }
    kinds
}
