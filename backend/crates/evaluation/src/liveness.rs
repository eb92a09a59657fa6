//! An eval runs on one replica. Its heartbeat lets any other stop it, or see that its server has died.

use std::time::Duration;

use tokio::time::sleep;
use uuid::Uuid;
use waypost_api::{Eval, Status};
use waypost_core::error::Result;
use waypost_runs::DEAD_AFTER;

use super::{Evals, Handle};

const BEAT: Duration = Duration::from_millis(500);

impl Evals {
    /// Gives it once it has ended.
    pub async fn stop(&self, id: Uuid) -> Result<Eval> {
        let running = self.running.lock().get(&id).cloned();
        if let Some(handle) = running {
            handle.stop.cancel();
            handle.ended.cancelled().await;
        }
        let asked = || {
            sqlx::query!(
                "UPDATE evals SET stop_requested = true WHERE id = $1 AND status = 'running'",
                id
            )
        };
        while asked().execute(&self.pool).await?.rows_affected() > 0 {
            sleep(BEAT).await;
        }
        self.get(id).await
    }

    pub(super) async fn keep_alive(&self, id: Uuid, handle: &Handle) {
        loop {
            sleep(BEAT).await;
            let asked = sqlx::query_scalar!(
                "UPDATE evals SET heartbeat_at = now() WHERE id = $1 RETURNING stop_requested",
                id
            );
            if asked.fetch_one(&self.pool).await.unwrap_or_default() {
                handle.stop.cancel();
            }
        }
    }

    pub async fn keep_interrupting_the_dead(&self) {
        loop {
            sleep(BEAT * 2).await;
            let _ = self.interrupt_the_dead().await;
        }
    }

    /// Its fixtures go first, while it still keeps any other eval from beginning.
    async fn interrupt_the_dead(&self) -> sqlx::Result<()> {
        let dead = sqlx::query_scalar!(
            "SELECT id FROM evals WHERE status = 'running' AND heartbeat_at < now() - make_interval(secs => $1)",
            DEAD_AFTER.as_secs_f64()
        );
        let Some(id) = dead
            .fetch_optional(&self.pool)
            .await?
            .filter(|id| !self.running.lock().contains_key(id))
        else {
            return Ok(());
        };
        self.knowledge.clear_stages().await?;
        sqlx::query!(
            "UPDATE evals SET status = $2, result = result || jsonb_build_object('status', $2::text, 'reason', $3::text)
             WHERE id = $1 AND status = 'running'",
            id,
            Status::Interrupted as _,
            "The server stopped before this was finished."
        )
        .execute(&self.pool)
        .await
        .map(drop)
    }
}
