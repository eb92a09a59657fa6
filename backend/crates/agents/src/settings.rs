//! The settings for turns: how long to wait for triage and dispatch, how much of an endless chat is
//! context, and how long content is kept.

use std::time::Duration;

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{MAX_RETENTION_DAYS, TurnSettings};
use waypost_core::error::{Error, Result};
use waypost_gateway::JudgeDeadlines;
use waypost_store::db::{self, Actor};

use crate::Agents;

impl Agents {
    pub async fn settings(&self) -> Result<TurnSettings> {
        let mut connection = self.pool.acquire().await?;
        Ok(read(&mut connection).await?)
    }

    pub async fn change_settings(
        &self,
        by: &Actor,
        edit: impl FnOnce(&TurnSettings) -> Result<TurnSettings>,
    ) -> Result<TurnSettings> {
        let mut tx = db::begin_change(&self.pool, by).await?;
        let saved = read(&mut tx).await?;
        let settings = edit(&saved)?;
        validate(&settings)?;
        sqlx::query!(
            "UPDATE turn_settings SET settings = $1",
            Json(&settings) as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(settings)
    }

    /// Returns how long to wait for the model that does triage or dispatch.
    pub(crate) async fn judge_deadlines(&self) -> Result<JudgeDeadlines> {
        let settings = self.settings().await?;
        Ok(JudgeDeadlines {
            awake: Duration::from_secs_f64(settings.awake_seconds),
            reply: Duration::from_secs_f64(settings.classify_seconds),
        })
    }
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<TurnSettings> {
    let Json(settings) = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<TurnSettings>" FROM turn_settings"#
    )
    .fetch_one(connection)
    .await?;
    Ok(settings)
}

fn validate(settings: &TurnSettings) -> Result<()> {
    require_range("awake_seconds", settings.awake_seconds, 120.0, "seconds")?;
    require_range(
        "classify_seconds",
        settings.classify_seconds,
        600.0,
        "seconds",
    )?;
    require_range(
        "endless_turns",
        settings.endless_turns.into(),
        1000.0,
        "turns",
    )?;
    require_range("endless_hours", settings.endless_hours, 8760.0, "hours")?;
    if let Some(days) = settings.retention_days {
        require_range(
            "retention_days",
            days.into(),
            MAX_RETENTION_DAYS.into(),
            "days",
        )?;
    }
    Ok(())
}

fn require_range(field: &'static str, value: f64, max: f64, unit: &str) -> Result<()> {
    if value <= 0.0 || value > max {
        let message = format!("Give a number of {unit} above 0, and up to {max}.");
        return Err(Error::invalid(field, message));
    }
    Ok(())
}
