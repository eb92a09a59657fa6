//! Whether the decision model answered last time, and as which version.

use waypost_api::{DECIDE_ROUTE, DecisionStatus, Entry, Route};
use waypost_core::error::Result;
use waypost_gateway::Decider;
use waypost_store::auth::Caller;

use super::Decisions;

impl Decisions {
    /// Even one that is disabled.
    pub fn has_model(&self) -> bool {
        self.gateway.decide_entry().is_some()
    }

    pub async fn status(&self) -> Result<DecisionStatus> {
        let decider = match self.gateway.decider() {
            Ok(decider) => decider,
            Err(error) => {
                let entry = self.gateway.decide_entry();
                return Ok(DecisionStatus {
                    error: entry.is_some().then_some(error.message),
                    entry,
                    ..DecisionStatus::default()
                });
            }
        };
        let entry = decider.to_string();
        let outage = sqlx::query!(
            "SELECT error, since FROM decision_outages WHERE entry = $1",
            entry
        );
        let (error, failing_since) = outage
            .map(|row| (row.error, row.since))
            .fetch_optional(&self.pool)
            .await?
            .unzip();
        let versions = sqlx::query!(
            "SELECT version, since FROM decision_versions WHERE entry = $1 ORDER BY id DESC LIMIT 2",
            entry
        );
        let mut versions = versions
            .map(|row| (row.version, row.since))
            .fetch_all(&self.pool)
            .await?
            .into_iter();
        let ((version, version_since), (previous_version, _)) =
            (versions.next().unzip(), versions.next().unzip());
        let (entry, calibrated) = (Some(decider.entry()), decider.is_calibrated());
        Ok(DecisionStatus {
            entry,
            calibrated,
            error,
            failing_since,
            version,
            version_since,
            previous_version,
        })
    }

    /// Makes it the one entry of the route `decide`, if it answers a probe.
    pub async fn choose_model(&self, by: &Caller, entry: Entry) -> Result<DecisionStatus> {
        self.gateway.require_deciding(by, &entry).await?;
        self.gateway
            .put_route(
                &by.actor(),
                Route {
                    chain: vec![entry],
                    ..Route::empty(DECIDE_ROUTE)
                },
            )
            .await?;
        sqlx::query!("DELETE FROM decision_outages")
            .execute(&self.pool)
            .await?;
        self.status().await
    }

    pub(super) async fn note_outage(&self, decider: &Decider, error: &str) -> sqlx::Result<()> {
        sqlx::query!(
            "INSERT INTO decision_outages VALUES ($1, $2) ON CONFLICT ON CONSTRAINT decision_outages_pkey DO UPDATE SET error = $2",
            decider.to_string(),
            error
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// The first decisions of a new version can come at once, and note it twice. The second row is then taken back.
    pub(super) async fn note_answer(&self, decider: &Decider, version: &str) -> sqlx::Result<()> {
        let entry = decider.to_string();
        let noted = sqlx::query!(
            "WITH over AS (DELETE FROM decision_outages WHERE entry = $1)
             INSERT INTO decision_versions (entry, version) SELECT $1, $2
             WHERE $2 IS DISTINCT FROM (SELECT version FROM decision_versions WHERE entry = $1 ORDER BY id DESC LIMIT 1)",
            entry,
            version
        );
        if noted.execute(&self.pool).await?.rows_affected() > 0 {
            sqlx::query!(
                "DELETE FROM decision_versions WHERE id IN (
                     SELECT id FROM (SELECT id, version = lag(version) OVER (ORDER BY id) AS repeats
                                     FROM decision_versions WHERE entry = $1) AS noted WHERE repeats)",
                entry
            )
            .execute(&self.pool)
            .await?;
        }
        Ok(())
    }
}
