//! Stops evals, and notices abandoned ones. An eval runs on one replica, and its heartbeat in
//! Postgres lets any other replica stop it, or see that its server has died.

use std::time::Duration;

use tokio::time::sleep;
use uuid::Uuid;
use waypost_api::{Eval, Status};
use waypost_core::error::Result;

use crate::service::{EvalHandle, Evals};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

impl Evals {
    /// Stops the eval, on whichever replica it runs, and returns it once it has ended.
    pub async fn stop(&self, id: Uuid) -> Result<Eval> {
        let running = self.running.lock().get(&id).cloned();
        if let Some(handle) = running {
            handle.stop.cancel();
            handle.ended.cancelled().await;
        }
        // If the eval is on another replica, the row matches until that replica has ended it.
        let request_stop = || {
            sqlx::query!(
                "UPDATE evals SET stop_requested = true WHERE id = $1 AND status = 'running'",
                id
            )
        };
        while request_stop().execute(&self.pool).await?.rows_affected() > 0 {
            sleep(HEARTBEAT_INTERVAL).await;
        }
        self.get(id).await
    }

    /// Updates the eval's heartbeat forever, and passes on a stop request from another replica.
    pub(crate) async fn send_heartbeats(&self, id: Uuid, handle: &EvalHandle) {
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            let heartbeat = sqlx::query_scalar!(
                "UPDATE evals SET heartbeat_at = now() WHERE id = $1 RETURNING stop_requested",
                id
            );
            let stop_requested = heartbeat.fetch_one(&self.pool).await.unwrap_or_default();
            if stop_requested {
                handle.stop.cancel();
            }
        }
    }

    /// Marks an eval as interrupted whenever its heartbeat has stopped.
    pub async fn interrupt_abandoned_forever(&self) {
        loop {
            sleep(HEARTBEAT_INTERVAL * 2).await;
            let _ = self.interrupt_abandoned().await;
        }
    }

    async fn interrupt_abandoned(&self) -> sqlx::Result<()> {
        let abandoned = sqlx::query_scalar!(
            "SELECT id FROM evals
             WHERE status = 'running' AND heartbeat_at < now() - make_interval(secs => $1)",
            self.runs.dead_after().as_secs_f64()
        );
        let Some(id) = abandoned.fetch_optional(&self.pool).await? else {
            return Ok(());
        };
        if self.running.lock().contains_key(&id) {
            return Ok(());
        }
        // The fixtures are removed first, while this eval's row still keeps another from starting.
        self.knowledge.clear_stages().await?;
        sqlx::query!(
            "UPDATE evals
             SET status = $2,
                 result = result || jsonb_build_object('status', $2::text, 'reason', $3::text)
             WHERE id = $1 AND status = 'running'",
            id,
            Status::Interrupted as _,
            "The server stopped before this was finished."
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
