//! What steps add up to: costs, totals and budgets for the UTC day and month, each entry's health, and the metrics.

mod cost;
mod export;
mod health;
mod metrics;
mod month;
mod savings;
mod statistics;
mod surcharge;
mod tally;
mod window;

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::{PgConnection, PgExecutor, PgPool};
use uuid::Uuid;
use waypost_api::{Budgets, Spend, SpendHour, SpendWindow, Usd};
use waypost_core::error::Result;
use waypost_core::field;
use waypost_store::db::{self, Actor};

pub use self::cost::Prices;
pub use self::export::csv;
pub use self::health::{Health, Observation};
pub use self::metrics::{Measured, Metrics};
pub use self::month::month;
pub use self::savings::add_saving;
pub use self::statistics::Statistics;
pub use self::surcharge::Surcharge;
pub use self::tally::{Limit, Reservation, Shortfall, Tally, by_payer};
pub use self::window::Window;

const RECENT_HOURS: i64 = 48;

/// Everyone's, against the budgets.
pub async fn spend(pool: &PgPool, now: DateTime<Utc>) -> Result<Spend> {
    spend_against(pool, None, budgets(pool).await?, now).await
}

pub async fn budgets(database: impl PgExecutor<'_>) -> sqlx::Result<Budgets> {
    sqlx::query_as!(
        Budgets,
        r#"SELECT day_usd AS "day_usd: _", month_usd AS "month_usd: _" FROM budgets"#
    )
    .fetch_one(database)
    .await
}

/// One person's, against their cap. That is over as soon as it refuses them.
pub async fn own_spend(
    pool: &PgPool,
    owner: Uuid,
    cap: Option<Usd>,
    now: DateTime<Utc>,
) -> Result<Spend> {
    let mut spend = spend_against(
        pool,
        Some(owner),
        Budgets {
            day_usd: None,
            month_usd: cap,
        },
        now,
    )
    .await?;
    if let Some(cap) = cap {
        spend.month.over = by_payer(pool, now)
            .await?
            .remove(&owner)
            .unwrap_or_default()
            .counted_usd
            >= cap;
    }
    Ok(spend)
}

/// Here and below, `owner` narrows a total to one person's.
async fn spend_against(
    pool: &PgPool,
    owner: Option<Uuid>,
    limits: Budgets,
    now: DateTime<Utc>,
) -> Result<Spend> {
    Ok(Spend {
        day: total(pool, owner, Window::day(now), limits.day_usd).await?,
        month: total(pool, owner, Window::month(now), limits.month_usd).await?,
    })
}

pub async fn change_budgets(
    pool: &PgPool,
    by: &Actor,
    edit: impl FnOnce(&Budgets) -> Result<Budgets>,
) -> Result<()> {
    let mut change = db::configure(pool, by).await?;
    let saved = budgets(&mut *change).await?;
    write_budgets(&mut change, edit(&saved)?).await?;
    Ok(change.commit().await?)
}

pub async fn write_budgets(
    tx: &mut PgConnection,
    Budgets { day_usd, month_usd }: Budgets,
) -> Result<()> {
    field::spend_limit("day_usd", day_usd)?;
    field::spend_limit("month_usd", month_usd)?;
    sqlx::query!(
        "UPDATE budgets SET day_usd = $1, month_usd = $2",
        day_usd as _,
        month_usd as _
    )
    .execute(tx)
    .await?;
    Ok(())
}

async fn total(
    pool: &PgPool,
    owner: Option<Uuid>,
    window: Window,
    limit_usd: Option<Usd>,
) -> sqlx::Result<SpendWindow> {
    let total = sqlx::query!(
        r#"SELECT coalesce(sum(cost_usd), 0) AS "spent!: Usd", coalesce(sum(unpriced_steps), 0)::bigint AS "unpriced!"
           FROM spend_days WHERE day >= $1 AND day < $2 AND ($3::uuid IS NULL OR owner_id = $3)"#,
        window.start.date_naive(),
        window.end.date_naive(),
        owner
    )
    .fetch_one(pool)
    .await?;
    let over = limit_usd.is_some_and(|limit| total.spent > limit);
    Ok(SpendWindow {
        spend_usd: total.spent,
        unpriced_steps: total.unpriced,
        resets_at: window.end,
        limit_usd,
        over,
    })
}

/// The last two days, oldest hour first, with the quiet hours included.
pub async fn recent_hours(
    pool: &PgPool,
    owner: Option<Uuid>,
    now: DateTime<Utc>,
) -> Result<Vec<SpendHour>> {
    let hours = sqlx::query_as!(
        SpendHour,
        r#"SELECT hour AS "hour!", coalesce(sum(steps), 0)::bigint AS "steps!",
                  coalesce(sum(failed_steps), 0)::bigint AS "failed_steps!",
                  coalesce(sum(unpriced_steps), 0)::bigint AS "unpriced_steps!",
                  coalesce(sum(cost_usd), 0) AS "spend_usd!: _"
           FROM generate_series(date_trunc('hour', $1::timestamptz, 'UTC'), $2::timestamptz, '1 hour') AS hours (hour)
           LEFT JOIN (SELECT * FROM spend_hours WHERE $3::uuid IS NULL OR owner_id = $3) AS spent USING (hour)
           GROUP BY hour ORDER BY hour"#,
        now - TimeDelta::hours(RECENT_HOURS - 1),
        now,
        owner
    );
    Ok(hours.fetch_all(pool).await?)
}
