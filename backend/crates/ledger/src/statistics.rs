//! The health of every entry, in memory. It is rebuilt at each start by replaying the ledger's newest steps.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::PgPool;

use super::{Health, Observation};

/// For each entry. By then an earlier step has lost all but 0.03% of its weight.
const REPLAYED_STEPS: i64 = 400;

#[derive(Clone, Default)]
pub struct Statistics(Arc<Mutex<HashMap<(String, String), Health>>>);

impl Statistics {
    pub async fn from_ledger(pool: &PgPool) -> sqlx::Result<Self> {
        let steps = sqlx::query!(
            r#"SELECT m.provider, m.id, s.started_at + s.latency_ms * interval '1 ms' AS "at!", s.provider_ok AS "ok!",
                      s.latency_ms AS "latency_ms!", s.first_content_ms, s.output_tokens, s.retry_after_ms
               FROM models m, LATERAL (SELECT * FROM steps WHERE provider = m.provider AND model = m.id
                                       AND provider_ok IS NOT NULL ORDER BY started_at DESC LIMIT $1) s
               ORDER BY 3"#,
            REPLAYED_STEPS
        );
        let statistics = Self::default();
        for step in steps.fetch_all(pool).await? {
            let seen = Observation {
                at: step.at,
                ok: step.ok,
                latency_ms: step.latency_ms,
                first_content_ms: step.first_content_ms,
                output_tokens: step.output_tokens,
                retry_after_ms: step.retry_after_ms,
            };
            statistics.update(&step.provider, &step.id, |health| health.record(&seen));
        }
        Ok(statistics)
    }

    pub fn of(&self, provider: &str, model: &str) -> Health {
        self.0
            .lock()
            .get(&(provider.to_owned(), model.to_owned()))
            .cloned()
            .unwrap_or_default()
    }

    pub fn forget(&self, provider: &str) {
        self.0.lock().retain(|(other, _), _| other != provider);
    }

    pub fn update(&self, provider: &str, model: &str, change: impl FnOnce(&mut Health)) {
        change(
            self.0
                .lock()
                .entry((provider.to_owned(), model.to_owned()))
                .or_default(),
        );
    }
}
