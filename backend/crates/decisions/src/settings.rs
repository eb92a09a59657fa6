//! Reads and changes the default thresholds, and the switches for Waypost's own use of decisions.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::DecisionSettings;
use waypost_core::error::{Error, Result};
use waypost_store::db::{self, Actor};

use crate::service::Decisions;

const MAX_SEARCH_HITS: usize = 6;

impl Decisions {
    pub async fn settings(&self) -> Result<DecisionSettings> {
        let mut connection = self.pool.acquire().await?;
        Ok(read_settings(&mut connection).await?)
    }

    pub async fn change_settings(
        &self,
        actor: &Actor,
        edit: impl FnOnce(&DecisionSettings) -> Result<DecisionSettings>,
    ) -> Result<DecisionSettings> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = read_settings(&mut tx).await?;
        let settings = edit(&saved)?;
        validate_settings(&settings)?;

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

fn validate_settings(settings: &DecisionSettings) -> Result<()> {
    require_threshold("cheap_threshold", settings.cheap_threshold)?;
    require_threshold("destructive_threshold", settings.destructive_threshold)?;
    require_threshold("triage_threshold", settings.triage_threshold)?;
    require_threshold("dispatch_threshold", settings.dispatch_threshold)?;

    if settings.destructive_threshold < settings.cheap_threshold {
        let message =
            "The threshold for what is destructive cannot be below that for what is cheap.";
        return Err(Error::invalid("destructive_threshold", message));
    }
    if !(1..=MAX_SEARCH_HITS).contains(&settings.search_hits) {
        let message = format!("A search keeps 1 to {MAX_SEARCH_HITS} hits.");
        return Err(Error::invalid("search_hits", message));
    }
    Ok(())
}

pub(crate) fn require_threshold(field: &str, threshold: f64) -> Result<()> {
    if threshold <= 0.0 || threshold > 1.0 {
        let message = "A threshold is a probability above 0 and up to 1, such as 0.85.";
        return Err(Error::invalid(field, message));
    }
    Ok(())
}

async fn read_settings(connection: &mut PgConnection) -> sqlx::Result<DecisionSettings> {
    let Json(settings) = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<DecisionSettings>" FROM decision_settings"#
    )
    .fetch_one(connection)
    .await?;
    Ok(settings)
}
