//! The loop that finds missions to work on. Each is worked on for one run at a time, under a lease
//! that lapses if its process dies.

use std::time::Duration;

use uuid::Uuid;
use waypost_api::MissionStatus;
use waypost_core::error::Result;

use crate::Missions;
use crate::events::apply_and_notify;
use crate::machine::Event;
use crate::record::MissionRecord;
use crate::stage::StageResult;

/// How many missions one process works on at once.
const MAX_CONCURRENT: usize = 4;
/// Nothing announces an approval, a schedule's time or a lapsed lease, so the runner polls.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The wait after the first failure in a row. After the second it is five times as long.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);

impl Missions {
    pub(crate) async fn keep_claiming(self) {
        loop {
            let wait = match self.poll().await {
                Ok(()) => POLL_INTERVAL,
                Err(_) => self.lease_duration(),
            };
            let _ = tokio::time::timeout(wait, self.wake.notified()).await;
        }
    }

    async fn poll(&self) -> Result<()> {
        let is_kill_switch_engaged = self.runs.require_kill_switch_released().is_err();
        self.resume_unblocked(is_kill_switch_engaged).await?;
        if !is_kill_switch_engaged {
            self.fire_due_schedules().await?;
        }
        self.claim_running().await
    }

    /// Resumes the missions whose approvals are all answered, or that the kill switch has let go.
    async fn resume_unblocked(&self, is_kill_switch_engaged: bool) -> Result<()> {
        let unblocked = sqlx::query!(
            r#"SELECT id, status = 'waiting' AS "was_waiting!" FROM missions m
               WHERE CASE status
                         WHEN 'waiting' THEN NOT EXISTS (
                             SELECT FROM approvals WHERE mission_id = m.id AND status = 'waiting')
                         ELSE NOT $1 AND (state->'awaits_release')::boolean END
                 AND status IN ('waiting', 'paused')"#,
            is_kill_switch_engaged
        )
        .fetch_all(&self.pool)
        .await?;

        for row in unblocked {
            let event = if row.was_waiting {
                Event::ApprovalsAnswered
            } else {
                Event::KillSwitchReleased
            };
            let mut tx = self.pool.begin().await?;
            if let Some(mission) = MissionRecord::lock(&mut tx, row.id).await? {
                apply_and_notify(&mut tx, mission, event).await?;
                tx.commit().await?;
            }
        }
        Ok(())
    }

    /// Leases running missions that no process holds, and starts a task for each.
    async fn claim_running(&self) -> Result<()> {
        let lease = Uuid::now_v7();
        let free_slots = MAX_CONCURRENT.saturating_sub(self.tasks.len());
        let claimed = sqlx::query_scalar!(
            "UPDATE missions
             SET lease = $1, leased_until = now() + make_interval(secs => $2)
             WHERE id = ANY(array(
                 SELECT id FROM missions
                 WHERE status = 'running' AND leased_until < now()
                 ORDER BY updated_at
                 LIMIT $3
                 FOR NO KEY UPDATE SKIP LOCKED))
             RETURNING id",
            lease,
            self.lease_duration().as_secs_f64(),
            free_slots as i64
        )
        .fetch_all(&self.pool)
        .await?;

        for id in claimed {
            self.tasks.spawn(self.clone().work_under_lease(id, lease));
        }
        Ok(())
    }

    /// Does one run and then gives the lease up, so that missions take turns. After an error, the
    /// lease is left to lapse.
    async fn work_under_lease(self, id: Uuid, lease: Uuid) {
        if let Ok(delay) = Box::pin(self.advance(id, lease)).await {
            let _ = self.set_lease_expiry(id, lease, delay).await;
            self.wake.notify_one();
        }
    }

    /// Does one run, and commits its result. Returns how long to wait before the next.
    async fn advance(&self, id: Uuid, lease: Uuid) -> Result<Duration> {
        let mission = MissionRecord::read(&mut *self.pool.acquire().await?, id).await?;
        let Some(mission) = mission else {
            return Ok(Duration::ZERO);
        };
        let StageResult::Event(event) = self.run_stage(&mission, lease).await? else {
            return Ok(Duration::ZERO);
        };
        let delay = match event {
            Event::RunFailed(_) => FIRST_RETRY_DELAY * 5_u32.pow(mission.state.failures.min(2)),
            _ => Duration::ZERO,
        };

        let mut tx = self.pool.begin().await?;
        if let Some(current) = MissionRecord::lock(&mut tx, id).await?
            && current.lease == Some(lease)
            && current.state.stage == mission.state.stage
            && still_applies(&event, current.state.status)
        {
            apply_and_notify(&mut tx, current, event).await?;
            tx.commit().await?;
        }
        Ok(delay)
    }
}

/// A mission that its owner paused during the run keeps their reason. Only a reply still counts.
fn still_applies(event: &Event, status: MissionStatus) -> bool {
    status == MissionStatus::Running || matches!(event, Event::Replied { .. })
}
