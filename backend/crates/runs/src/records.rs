//! Reads runs back, with their steps and totals.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{
    Dispatch, Entry, Page, Parts, Recalled, Run, RunFilter, RunKind, Status, Step, Tier, Usd,
};
use waypost_core::error::{Error, Result};
use waypost_ledger::Window;
use waypost_store::auth::RunReader;
use waypost_store::db;

use super::Runs;

const WITHHELD_ERROR: &str = "This key may not read the error's text.";

impl Runs {
    pub async fn get(&self, reader: RunReader, id: Uuid) -> Result<Run> {
        // A caller has the id of a call before that is written.
        if let Some(live) = self.live(id).filter(|live| live.owner == reader.owner) {
            self.0.writer.save(&live, None).await?;
        }
        self.get_many(reader, &[id])
            .await?
            .pop()
            .ok_or_else(|| Error::not_found("run", id))
    }

    /// The body of a call, as it was sent.
    pub async fn request(&self, reader: RunReader, id: Uuid) -> Result<String> {
        let run = sqlx::query!(
            "SELECT request, chat_id, key_id FROM runs WHERE id = $1 AND owner_id = $2",
            id,
            reader.owner
        );
        let run = run
            .fetch_optional(&self.0.pool)
            .await?
            .filter(|run| reader.reads_text(run.chat_id, run.key_id));
        run.and_then(|run| run.request)
            .ok_or_else(|| Error::not_found("stored request", id))
    }

    /// Newest first.
    pub async fn list(
        &self,
        reader: RunReader,
        filter: &RunFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Run>> {
        let before = cursor
            .map(Uuid::parse_str)
            .transpose()
            .map_err(|_| db::bad_cursor())?;
        let ids = sqlx::query_scalar!(
            "SELECT id FROM runs
             WHERE owner_id = $1 AND id < $2 AND kind <> ALL($11)
               AND ($3::text IS NULL OR status = $3) AND ($4::text IS NULL OR kind = $4)
               AND ($5::text IS NULL OR agent = $5) AND ($6::text IS NULL OR route = $6)
               AND ($7::text IS NULL OR EXISTS (SELECT FROM steps WHERE run_id = runs.id AND provider = $7))
               AND ($8::uuid IS NULL OR chat_id = $8) AND ($10::uuid IS NULL OR key_id = $10)
             ORDER BY id DESC LIMIT $9",
            reader.owner,
            before.unwrap_or(Uuid::max()),
            filter.status as _,
            filter.kind as _,
            filter.agent,
            filter.route,
            filter.provider,
            filter.chat_id,
            limit as i64 + 1,
            filter.key_id,
            reader.hidden_kinds() as _,
        )
        .fetch_all(&self.0.pool)
        .await?;
        Ok(db::page(self.get_many(reader, &ids).await?, limit, |run| {
            run.id.to_string()
        }))
    }

    /// The dearest first.
    pub async fn dearest(&self, reader: RunReader, month: Window) -> Result<Vec<Run>> {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM runs
             WHERE owner_id = $1 AND date_trunc('month', started_at AT TIME ZONE 'UTC') = $2 AND priced_usd > 0
               AND kind <> ALL($3)
             ORDER BY priced_usd DESC LIMIT 10",
            reader.owner,
            month.start.naive_utc(),
            reader.hidden_kinds() as _
        );
        self.get_many(reader, &ids.fetch_all(&self.0.pool).await?)
            .await
    }

    /// The entry that last answered the chat on this route, if it did so within the hour and as the route now is.
    pub async fn last_answerer(&self, chat: Uuid, route: &str) -> sqlx::Result<Option<Entry>> {
        let entry = sqlx::query_as!(
            Entry,
            "SELECT provider, model FROM (
                 SELECT provider, model, steps.route, runs.started_at, finished_at FROM runs JOIN steps ON run_id = id
                 WHERE chat_id = $1 AND purpose = 'answer' AND first_content_ms IS NOT NULL AND provider_ok IS NOT false
                   AND steps.route = $2
                 ORDER BY id DESC, number DESC LIMIT 1) AS last JOIN routes ON name = route
             WHERE started_at > updated_at AND coalesce(finished_at, now()) > now() - interval '1 hour'",
            chat,
            route
        );
        entry.fetch_optional(&self.0.pool).await
    }

    /// In the order of `ids`. One statement reads runs and steps, so that they agree.
    pub async fn get_many(&self, reader: RunReader, ids: &[Uuid]) -> Result<Vec<Run>> {
        let rows = sqlx::query!(
            r#"SELECT id AS "id!", kind AS "kind: RunKind", status AS "status: Status", chat_id, key_id, agent, route,
                      dispatch AS "dispatch: Json<Dispatch>", tier_reason,
                      tier AS "tier: Tier", language, output AS "output: Json<Parts>", error, started_at, finished_at,
                      coalesce(s.steps, '[]') AS "steps!: Json<Vec<Step>>", coalesce(s.cost, 0) AS "priced!: Usd",
                      s.unpriced AS "unpriced!", (SELECT name FROM keys WHERE id = key_id) AS key,
                      request IS NOT NULL AS "has_request!",
                      (SELECT coalesce(jsonb_agg(m ORDER BY array_position(recalled, m.id)), '[]') FROM memories m
                       WHERE m.id = ANY(recalled)) AS "memories!: Json<Vec<Recalled>>"
               FROM unnest($2::uuid[]) WITH ORDINALITY AS wanted (id, place) JOIN runs USING (id),
               LATERAL (SELECT jsonb_agg(steps ORDER BY number) AS steps, sum(cost_usd) AS cost,
                               count(*) FILTER (WHERE cost_usd IS NULL) AS unpriced
                        FROM steps WHERE run_id = runs.id) s
               WHERE owner_id = $1 AND kind <> ALL($3) ORDER BY place"#,
            reader.owner,
            ids,
            reader.hidden_kinds() as _
        )
        .fetch_all(&self.0.pool)
        .await?;
        let runs = rows.into_iter().map(|row| {
            let live = self
                .live(row.id)
                .filter(|live| live.keeps_output && row.status == Status::Running);
            let output = live.map_or(row.output.0, |live| live.output.borrow().clone());
            let run = Run {
                id: row.id,
                kind: row.kind,
                status: row.status,
                chat_id: row.chat_id,
                agent: row.agent,
                route: row.route,
                key: row.key,
                has_request: row.has_request,
                dispatch: row.dispatch.map(|dispatch| dispatch.0),
                tier: row.tier,
                tier_reason: row.tier_reason,
                language: row.language,
                answer: output.text(),
                tool_calls: output.tool_calls().cloned().collect(),
                read: output.read(),
                citations: output.citations().cloned().collect(),
                memories: row.memories.0,
                output,
                error: row.error,
                cost_usd: (row.unpriced == 0 || row.priced > Usd::ZERO).then_some(row.priced),
                unpriced_steps: row.unpriced,
                steps: row.steps.0,
                started_at: row.started_at,
                finished_at: row.finished_at,
            };
            if reader.reads_text(row.chat_id, row.key_id) {
                run
            } else {
                without_text(run)
            }
        });
        Ok(runs.collect())
    }
}

/// Leaves only the receipt. Errors go too, because a provider's error can quote the request.
fn without_text(run: Run) -> Run {
    let withheld = |error: Option<String>| error.map(|_| WITHHELD_ERROR.to_owned());
    Run {
        has_request: false,
        dispatch: None,
        tier_reason: None,
        answer: String::new(),
        output: Parts::default(),
        error: withheld(run.error),
        steps: run
            .steps
            .into_iter()
            .map(|step| Step {
                error: withheld(step.error),
                ..step
            })
            .collect(),
        tool_calls: Vec::new(),
        read: Vec::new(),
        citations: Vec::new(),
        memories: Vec::new(),
        ..run
    }
}
