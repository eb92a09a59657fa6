//! What steps add up to: costs, totals and budgets for the UTC day and month, each entry's health, and the metrics.

mod cost;
mod export;
mod health;
mod metrics;
mod month;
mod statistics;
mod window;

use chrono::{DateTime, TimeDelta, Utc};
use rust_decimal::Decimal;
use sqlx::PgPool;
use waypost_api::{Budgets, Spend, SpendHour, SpendWindow, Usd};

pub use self::cost::{Prices, Usage};
pub use self::export::csv;
pub use self::health::{Health, Observation};
pub use self::metrics::{Measured, Metrics};
pub use self::month::month;
pub use self::statistics::Statistics;
pub use self::window::Window;
use crate::error::{Error, Result};

const RECENT_HOURS: i64 = 48;
const MAX_BUDGET: u32 = 1_000_000_000;

pub async fn spend(pool: &PgPool, now: DateTime<Utc>) -> Result<Spend> {
    let limits =
        sqlx::query_as!(Budgets, r#"SELECT day_usd AS "day_usd: _", month_usd AS "month_usd: _" FROM budgets"#);
    let limits = limits.fetch_one(pool).await?;
    Ok(Spend {
        day: total(pool, Window::day(now), limits.day_usd).await?,
        month: total(pool, Window::month(now), limits.month_usd).await?,
    })
}

pub async fn set_budgets(pool: &PgPool, Budgets { day_usd, month_usd }: Budgets) -> Result<()> {
    for (field, limit) in [("day_usd", day_usd), ("month_usd", month_usd)] {
        if limit.is_some_and(|limit| limit < Usd::ZERO || limit.0 > Decimal::from(MAX_BUDGET)) {
            return Err(Error::invalid(field, format!("A budget is 0 to {MAX_BUDGET} dollars.")));
        }
    }
    sqlx::query!("UPDATE budgets SET day_usd = $1, month_usd = $2", day_usd as _, month_usd as _).execute(pool).await?;
    Ok(())
}

async fn total(pool: &PgPool, window: Window, limit_usd: Option<Usd>) -> sqlx::Result<SpendWindow> {
    let total = sqlx::query!(
        r#"SELECT coalesce(sum(cost_usd), 0) AS "spent!: Usd", coalesce(sum(unpriced_steps), 0)::bigint AS "unpriced!"
           FROM spend_days WHERE day >= $1 AND day < $2"#,
        window.start.date_naive(),
        window.end.date_naive()
    )
    .fetch_one(pool)
    .await?;
    let over = limit_usd.is_some_and(|limit| total.spent > limit);
    Ok(SpendWindow { spend_usd: total.spent, unpriced_steps: total.unpriced, resets_at: window.end, limit_usd, over })
}

/// The last two days, oldest hour first, with the quiet hours included.
pub async fn recent_hours(pool: &PgPool, now: DateTime<Utc>) -> Result<Vec<SpendHour>> {
    let hours = sqlx::query_as!(
        SpendHour,
        r#"SELECT hour AS "hour!", coalesce(sum(steps), 0)::bigint AS "steps!",
                  coalesce(sum(failed_steps), 0)::bigint AS "failed_steps!",
                  coalesce(sum(unpriced_steps), 0)::bigint AS "unpriced_steps!",
                  coalesce(sum(cost_usd), 0) AS "spend_usd!: _"
           FROM generate_series(date_trunc('hour', $1::timestamptz, 'UTC'), $2::timestamptz, '1 hour') AS hours (hour)
           LEFT JOIN spend_hours USING (hour) GROUP BY hour ORDER BY hour"#,
        now - TimeDelta::hours(RECENT_HOURS - 1),
        now
    );
    Ok(hours.fetch_all(pool).await?)
}
