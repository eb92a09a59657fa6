//! The one background task for runs: it saves the text so far, shows that this process's runs are alive,
//! and marks as interrupted those whose process has died.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::types::Json;
use tokio::time::MissedTickBehavior;
use uuid::Uuid;

use super::Runs;

const BEAT: Duration = Duration::from_secs(1);
/// Long enough that a busy process is not taken for a dead one.
const DEAD_AFTER: Duration = Duration::from_secs(8);

impl Runs {
    /// Goes on until [`close`](Self::close).
    pub async fn keep(self) {
        let mut beats = tokio::time::interval(BEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut saved = HashMap::new();
        while self.closing.run_until_cancelled(beats.tick()).await.is_some() {
            if let Err(error) = self.beat(&mut saved).await {
                tracing::error!("running answers could not be saved: {error}");
            }
        }
    }

    /// `saved` has the size of each run's output as it stands in Postgres.
    async fn beat(&self, saved: &mut HashMap<Uuid, usize>) -> sqlx::Result<()> {
        let live = self.live.lock().clone();
        saved.retain(|id, _| live.contains_key(id));
        for (&id, run) in &live {
            let grown = {
                let output = run.output.borrow();
                (saved.get(&id) != Some(&output.size())).then(|| output.clone())
            };
            let stop_requested = sqlx::query_scalar!(
                "UPDATE runs SET heartbeat_at = now(), output = coalesce($2, output)
                 WHERE id = $1 AND status = 'running' RETURNING stop_requested",
                id,
                grown.as_ref().map(Json) as _
            )
            .fetch_optional(&self.pool)
            .await?;
            saved.extend(grown.map(|output| (id, output.size())));
            if stop_requested == Some(true) {
                run.stop.cancel();
            }
        }
        self.interrupt_dead(&live.into_keys().collect::<Vec<_>>()).await
    }

    async fn interrupt_dead(&self, ours: &[Uuid]) -> sqlx::Result<()> {
        let mut tx = self.pool.begin().await?;
        let dead = sqlx::query_scalar!(
            "UPDATE runs SET status = 'interrupted', finished_at = heartbeat_at,
                 error = 'The server stopped before this was finished.'
             WHERE status = 'running' AND heartbeat_at < now() - make_interval(secs => $1) AND id <> ALL($2)
             RETURNING id",
            DEAD_AFTER.as_secs_f64(),
            ours
        )
        .fetch_all(&mut *tx)
        .await?;
        if !dead.is_empty() {
            self.interrupt_open_steps(&mut tx, &dead).await?;
        }
        tx.commit().await
    }
}
