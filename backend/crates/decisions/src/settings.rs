//! The thresholds, and the switches for Waypost's own use of decisions.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::DecisionSettings;
use waypost_core::error::{Error, Result};
use waypost_store::db::{self, Actor};

use super::Decisions;

const MAX_SEARCH_HITS: usize = 6;

impl Decisions {
    pub async fn settings(&self) -> Result<DecisionSettings> {
        Ok(read(&mut *self.pool.acquire().await?).await?)
    }

    pub async fn change_settings(
        &self,
        by: &Actor,
        edit: impl FnOnce(&DecisionSettings) -> Result<DecisionSettings>,
    ) -> Result<DecisionSettings> {
        let mut tx = db::configure(&self.pool, by).await?;
        let settings = edit(&read(&mut tx).await?)?;
        require_threshold("cheap_threshold", settings.cheap_threshold)?;
        require_threshold("destructive_threshold", settings.destructive_threshold)?;
        require_threshold("triage_threshold", settings.triage_threshold)?;
        require_threshold("dispatch_threshold", settings.dispatch_threshold)?;
        if settings.destructive_threshold < settings.cheap_threshold {
            let message =
                "The threshold for what is destructive cannot be below that for what is cheap.";
            return Err(Error::invalid("destructive_threshold", message));
        } else if !(1..=MAX_SEARCH_HITS).contains(&settings.search_hits) {
            return Err(Error::invalid(
                "search_hits",
                format!("A search keeps 1 to {MAX_SEARCH_HITS} hits."),
            ));
        }
        sqlx::query!(
            "UPDATE decision_settings SET settings = $1",
            Json(&settings) as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(settings)
    }
}

pub(super) fn require_threshold(field: &str, threshold: f64) -> Result<()> {
    if threshold <= 0.0 || threshold > 1.0 {
        return Err(Error::invalid(
            field,
            "A threshold is a probability above 0 and up to 1, such as 0.85.",
        ));
    }
    Ok(())
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<DecisionSettings> {
    let settings = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<DecisionSettings>" FROM decision_settings"#
    );
    Ok(settings.fetch_one(connection).await?.0)
}
