//! How long a judgment is waited for, how much of an endless chat is context, and how long content is kept.

use std::time::Duration;

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{MAX_RETENTION_DAYS, TurnSettings};
use waypost_core::error::{Error, Result};
use waypost_gateway::Patience;
use waypost_store::db::{self, Actor};

use super::Agents;

impl Agents {
    pub async fn settings(&self) -> Result<TurnSettings> {
        Ok(read(&mut *self.pool.acquire().await?).await?)
    }

    pub async fn change_settings(
        &self,
        by: &Actor,
        edit: impl FnOnce(&TurnSettings) -> Result<TurnSettings>,
    ) -> Result<TurnSettings> {
        let mut tx = db::configure(&self.pool, by).await?;
        let settings = edit(&read(&mut tx).await?)?;
        for (field, value, most, unit) in [
            ("awake_seconds", settings.awake_seconds, 120.0, "seconds"),
            (
                "classify_seconds",
                settings.classify_seconds,
                600.0,
                "seconds",
            ),
            (
                "endless_turns",
                settings.endless_turns.into(),
                1000.0,
                "turns",
            ),
            ("endless_hours", settings.endless_hours, 8760.0, "hours"),
            (
                "retention_days",
                settings.retention_days.unwrap_or(1).into(),
                MAX_RETENTION_DAYS.into(),
                "days",
            ),
        ] {
            if value <= 0.0 || value > most {
                return Err(Error::invalid(
                    field,
                    format!("Give a number of {unit} above 0, and up to {most}."),
                ));
            }
        }
        sqlx::query!(
            "UPDATE turn_settings SET settings = $1",
            Json(&settings) as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(settings)
    }

    pub(super) async fn patience(&self) -> Result<Patience> {
        let TurnSettings {
            awake_seconds,
            classify_seconds,
            ..
        } = self.settings().await?;
        Ok(Patience {
            awake: Duration::from_secs_f64(awake_seconds),
            reply: Duration::from_secs_f64(classify_seconds),
        })
    }
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<TurnSettings> {
    let settings = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<TurnSettings>" FROM turn_settings"#
    );
    Ok(settings.fetch_one(connection).await?.0)
}
