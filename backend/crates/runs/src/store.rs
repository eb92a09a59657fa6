//! The writer's statements, on a connection of its own. Each takes a whole batch.

use std::collections::HashSet;
use std::time::Duration;

use sqlx::{Connection, PgConnection, PgPool};
use uuid::Uuid;
use waypost_api::{Purpose, Status};
use waypost_ledger::{Measured, Metrics};

use super::rows::Unwritten;

/// Long enough that a busy process is not taken for a dead one.
pub const DEAD_AFTER: Duration = Duration::from_secs(8);

/// Every row is found by its key. A plan that was made while the tables were small would go on scanning them.
/// And a process that freezes within a batch must not keep the totals locked against the other replicas.
const SETTINGS: &str =
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
                        SET plan_cache_mode = force_generic_plan; SET jit = off;
                        SET idle_in_transaction_session_timeout = '8s'";

pub struct Store(PgConnection);

impl Store {
    pub async fn connect(pool: &PgPool) -> sqlx::Result<Self> {
        let mut connection = pool.acquire().await?.detach();
        sqlx::raw_sql(SETTINGS).execute(&mut connection).await?;
        Ok(Self(connection))
    }

    /// One statement, and so one round trip and one flush, for runs that Postgres has not seen.
    pub async fn insert(&mut self, batch: &[&Unwritten]) -> sqlx::Result<()> {
        let runs: Vec<_> = batch.iter().map(|one| &one.run).collect();
        let steps: Vec<_> = batch.iter().flat_map(|one| &one.steps).collect();
        sqlx::query!(
            "WITH new AS (INSERT INTO runs SELECT * FROM unnest($1::runs[]))
             INSERT INTO steps SELECT * FROM unnest($2::steps[])",
            runs as _,
            steps as _
        )
        .execute(&mut self.0)
        .await?;
        Ok(())
    }

    /// A run whose beginning was rolled back stays away. What has ended stays as it is, with one exception: if this
    /// replica stalled, another has marked its runs as interrupted, and how they really ended replaces that. Of a
    /// mission's run only the spend is corrected, because another replica may have gone on from where it was marked.
    pub async fn update(&mut self, batch: &[&Unwritten]) -> sqlx::Result<()> {
        let runs: Vec<_> = batch.iter().map(|one| &one.run).collect();
        let steps: Vec<_> = batch.iter().flat_map(|one| &one.steps).collect();
        let mut tx = self.0.begin().await?;
        sqlx::query!(
            "INSERT INTO steps SELECT s.* FROM unnest($1::steps[]) s JOIN runs ON id = run_id
             ON CONFLICT ON CONSTRAINT steps_pkey DO UPDATE SET
                 status = CASE WHEN steps.status = 'running' THEN excluded.status
                               WHEN EXISTS (SELECT FROM mission_runs m WHERE m.run_id = steps.run_id) THEN steps.status
                               ELSE excluded.status END,
                 (note, error, finish, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
                  input_usd_per_mtok, output_usd_per_mtok, cache_read_usd_per_mtok, cache_write_usd_per_mtok, cost_usd,
                  latency_ms, first_content_ms, cost_reported, provider_ok, retry_after_ms, estimate_usd, subscription) =
                 (SELECT note, error, finish, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
                         input_usd_per_mtok, output_usd_per_mtok, cache_read_usd_per_mtok, cache_write_usd_per_mtok,
                         cost_usd, latency_ms, first_content_ms, cost_reported, provider_ok, retry_after_ms, estimate_usd,
                         subscription
                  FROM (SELECT excluded.*) AS ended)
             WHERE (steps.status = 'running' AND excluded.status <> 'running')
                OR (steps.status = 'interrupted' AND steps.latency_ms IS NULL AND excluded.latency_ms IS NOT NULL)",
            steps as _
        )
        .execute(&mut *tx)
        .await?;
        sqlx::query!(
            "UPDATE runs SET status = new.status, error = new.error, output = new.output,
                 finished_at = new.finished_at, priced_usd = new.priced_usd, recalled = new.recalled,
                 agent = new.agent, route = new.route, dispatch = new.dispatch, tier = new.tier,
                 tier_reason = new.tier_reason, language = new.language
             FROM unnest($1::runs[]) new
             WHERE runs.id = new.id
               AND (runs.finished_at IS NULL
                    OR (runs.status = 'interrupted' AND new.finished_at IS NOT NULL AND runs.kind <> 'mission'))",
            &runs as _
        )
        .execute(&mut *tx)
        .await?;

        // A chat or a mission can be deleted while its replica stalls, and its text must not come back then.
        let ids: Vec<_> = runs.iter().map(|run| run.id).collect();
        let began_in_chat: Vec<_> = runs
            .iter()
            .filter(|run| run.chat_id.is_some())
            .map(|run| run.id)
            .collect();
        let deleted = sqlx::query_scalar!(
            "SELECT id FROM runs
             WHERE id = ANY($1)
               AND ((id = ANY($2) AND chat_id IS NULL)
                    OR (kind = 'mission' AND NOT EXISTS (SELECT FROM mission_runs WHERE run_id = runs.id)))",
            &ids,
            &began_in_chat
        );
        let deleted = deleted.fetch_all(&mut *tx).await?;
        if !deleted.is_empty() {
            super::erase_text(&mut tx, &deleted).await?;
        }
        tx.commit().await
    }

    /// Writes about 2 MB to a table that is gone again afterwards, to see whether the disk has room.
    pub async fn try_writing(&mut self) -> sqlx::Result<()> {
        let trial =
            "BEGIN; CREATE TEMPORARY TABLE trial AS SELECT generate_series(1, 60000); ROLLBACK";
        sqlx::raw_sql(trial).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn has(&mut self, run: Uuid) -> sqlx::Result<bool> {
        Ok(sqlx::query!("SELECT id FROM runs WHERE id = $1", run)
            .fetch_optional(&mut self.0)
            .await?
            .is_some())
    }

    /// Shows that these runs are alive, and gives those that someone has asked to stop.
    pub async fn heartbeat(&mut self, ours: &[Uuid]) -> sqlx::Result<Vec<Uuid>> {
        let stopped = sqlx::query_scalar!(
            "WITH alive AS (UPDATE runs SET heartbeat_at = now() WHERE id = ANY($1) AND finished_at IS NULL
                            RETURNING id, stop_requested)
             SELECT id FROM alive WHERE stop_requested",
            ours
        );
        stopped.fetch_all(&mut self.0).await
    }

    /// Ends the runs of a process that has died. Their open steps stay unpriced, and caps count their estimates: the
    /// provider may well have charged.
    /// After Postgres has restarted, every process first gets its time to show that it lives.
    pub async fn interrupt_dead(&mut self, ours: &[Uuid], metrics: &Metrics) -> sqlx::Result<()> {
        let dead = sqlx::query!(
            r#"WITH dead AS (UPDATE runs SET status = 'interrupted', finished_at = heartbeat_at,
                                 error = 'The server stopped before this was finished.'
                             WHERE status = 'running'
                               AND greatest(heartbeat_at, pg_postmaster_start_time()) < now() - make_interval(secs => $1)
                               AND id <> ALL($2) RETURNING id, kind),
                    open AS (UPDATE steps SET status = 'interrupted' FROM dead WHERE run_id = id AND status = 'running'
                             RETURNING id, provider, model, purpose)
               SELECT id AS "id!", kind AS "kind!", provider AS "provider?", model AS "model?", purpose AS "purpose?: Purpose"
               FROM dead LEFT JOIN open USING (id)"#,
            DEAD_AFTER.as_secs_f64(),
            ours
        );
        let (status, mut reported) = (Status::Interrupted, HashSet::new());
        for row in dead.fetch_all(&mut self.0).await? {
            if reported.insert(row.id) {
                tracing::warn!(run = %row.id, kind = row.kind, %status, "run ended with its replica");
            }
            if let (Some(provider), Some(model), Some(purpose)) =
                (row.provider, row.model, row.purpose)
            {
                metrics.count_step(&provider, &model, purpose, status, &Measured::default());
            }
        }
        Ok(())
    }
}
