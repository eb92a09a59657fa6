//! What steps cost: the arithmetic, the totals for the UTC day and month, and the metrics.

mod cost;
mod metrics;
mod window;

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::PgPool;
use waypost_api::{Spend, SpendHour, SpendWindow};

pub use self::cost::{Prices, Usage};
pub use self::metrics::{Measured, Metrics};
use self::window::Window;
use crate::error::Result;

const RECENT_HOURS: i64 = 48;

pub async fn spend(pool: &PgPool, now: DateTime<Utc>) -> Result<Spend> {
    Ok(Spend { day: total(pool, Window::day(now)).await?, month: total(pool, Window::month(now)).await? })
}

async fn total(pool: &PgPool, window: Window) -> sqlx::Result<SpendWindow> {
    sqlx::query_as!(
        SpendWindow,
        r#"SELECT coalesce(sum(cost_usd), 0) AS "spend_usd!: _", coalesce(sum(unpriced_steps), 0)::bigint AS "unpriced_steps!",
                  $2::timestamptz AS "resets_at!"
           FROM spend_hours WHERE hour >= $1 AND hour < $2"#,
        window.start,
        window.end
    )
    .fetch_one(pool)
    .await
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
