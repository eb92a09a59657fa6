//! Keeps the health of every model in memory. It is rebuilt at each start by replaying the ledger's
//! newest steps.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::PgPool;
use waypost_api::Entry;

use crate::health::{Health, Observation};

/// This many steps are replayed for each model. An earlier step would have lost all but 0.03% of
/// its weight.
const REPLAYED_STEPS: i64 = 400;

/// A handle to this replica's record of every model. Its clones share the same record.
#[derive(Clone, Default)]
pub struct HealthRegistry(Arc<Mutex<HashMap<Entry, Health>>>);

impl HealthRegistry {
    pub async fn from_ledger(pool: &PgPool) -> sqlx::Result<Self> {
        let query = sqlx::query!(
            r#"SELECT m.provider, m.id,
                      s.started_at + s.latency_ms * interval '1 ms' AS "at!",
                      s.provider_ok AS "ok!",
                      s.latency_ms AS "latency_ms!",
                      s.first_content_ms, s.output_tokens, s.retry_after_ms
               FROM models m, LATERAL (
                   SELECT * FROM steps
                   WHERE provider = m.provider AND model = m.id AND provider_ok IS NOT NULL
                   ORDER BY started_at DESC
                   LIMIT $1) s
               ORDER BY 3"#,
            REPLAYED_STEPS
        );
        let statistics = Self::default();
        for step in query.fetch_all(pool).await? {
            let observation = Observation {
                at: step.at,
                ok: step.ok,
                latency_ms: step.latency_ms,
                first_content_ms: step.first_content_ms,
                output_tokens: step.output_tokens,
                retry_after_ms: step.retry_after_ms,
            };
            statistics.update(&step.provider, &step.id, |health| {
                health.record(&observation)
            });
        }
        Ok(statistics)
    }

    /// Returns a copy of a model's health, which is empty if the model has no history.
    pub fn of(&self, provider: &str, model: &str) -> Health {
        let models = self.0.lock();
        models
            .get(&entry(provider, model))
            .cloned()
            .unwrap_or_default()
    }

    /// Drops the history of all the provider's models.
    pub fn forget(&self, provider: &str) {
        self.0.lock().retain(|entry, _| entry.provider != provider);
    }

    pub fn update(&self, provider: &str, model: &str, change: impl FnOnce(&mut Health)) {
        let mut models = self.0.lock();
        change(models.entry(entry(provider, model)).or_default());
    }
}

fn entry(provider: &str, model: &str) -> Entry {
    Entry {
        provider: provider.to_owned(),
        model: model.to_owned(),
    }
}
