//! Reports one month's spend, day by day, and projects it to the month's end.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Days, NaiveTime, TimeDelta, Utc};
use rust_decimal::Decimal;
use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::{SpendBy, SpendGroup, SpendMonth, Usd};
use waypost_core::error::Result;

use crate::savings::saving;
use crate::window::Window;

/// The pace is taken from today and this many whole days before it. A whole week always includes a
/// weekend.
const PACE_DAYS: u64 = 7;

/// Returns the month's spend for each model, agent, route, member or key. `owner` narrows it to one
/// member's steps.
pub async fn month_report(
    pool: &PgPool,
    owner: Option<Uuid>,
    month: Window,
    by: SpendBy,
    now: DateTime<Utc>,
) -> Result<SpendMonth> {
    let rows = sqlx::query!(
        r#"SELECT day,
                  CASE $3
                      WHEN 'agent' THEN agent
                      WHEN 'route' THEN route
                      WHEN 'member' THEN (SELECT name FROM users WHERE id = owner_id)
                      WHEN 'key' THEN (
                          SELECT keys.name || ' (' || users.name || ')'
                          FROM keys
                          JOIN users ON users.id = keys.owner_id
                          WHERE keys.id = key_id)
                      ELSE model || ' via ' || provider
                  END AS name,
                  sum(cost_usd) AS "cost!: Usd",
                  sum(cache_saved_usd) AS "saved!: Usd",
                  sum(steps)::bigint AS "steps!",
                  sum(unpriced_steps)::bigint AS "unpriced!",
                  sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens)::bigint
                      AS "tokens!"
           FROM spend_days
           WHERE day >= $1 AND day < $2 AND ($4::uuid IS NULL OR owner_id = $4)
           GROUP BY 1, 2"#,
        month.start.date_naive(),
        month.end.date_naive(),
        by.as_str(),
        owner
    )
    .fetch_all(pool)
    .await?;

    let no_spend = vec![Usd::ZERO; month.start.num_days_in_month().into()];
    let mut groups = BTreeMap::new();
    for row in &rows {
        let group = groups.entry(&row.name).or_insert_with(|| SpendGroup {
            name: row.name.clone(),
            days_usd: no_spend.clone(),
            ..SpendGroup::default()
        });
        group.days_usd[row.day.day0() as usize] = row.cost;
        group.spend_usd.0 += row.cost.0;
        group.steps += row.steps;
        group.unpriced_steps += row.unpriced;
        group.tokens += row.tokens;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse((group.spend_usd, group.steps)));

    let spend_usd = groups.iter().map(|group| group.spend_usd).sum();
    let is_current = (month.start..month.end).contains(&now);
    let projected_usd = if is_current {
        Some(project(pool, owner, spend_usd, month, now).await?)
    } else {
        None
    };
    Ok(SpendMonth {
        first_day: month.start.date_naive(),
        spend_usd,
        unpriced_steps: groups.iter().map(|group| group.unpriced_steps).sum(),
        projected_usd,
        cache_saved_usd: rows.iter().map(|row| row.saved).sum(),
        triage: saving(pool, owner, month).await?,
        groups,
    })
}

/// Returns what will have been spent by the month's end, at the recent pace.
async fn project(
    pool: &PgPool,
    owner: Option<Uuid>,
    spent: Usd,
    month: Window,
    now: DateTime<Utc>,
) -> sqlx::Result<Usd> {
    let recent = sqlx::query!(
        r#"SELECT coalesce(sum(cost_usd), 0) AS "spent!: Usd",
                  greatest(
                      $1,
                      (SELECT min(day) FROM spend_days WHERE $3::uuid IS NULL OR owner_id = $3)
                  ) AS "since!"
           FROM spend_days
           WHERE day >= $1 AND day <= $2 AND ($3::uuid IS NULL OR owner_id = $3)"#,
        now.date_naive() - Days::new(PACE_DAYS),
        now.date_naive(),
        owner
    )
    .fetch_one(pool)
    .await?;
    let since = recent.since.and_time(NaiveTime::MIN).and_utc();
    // At least a day is counted, so that a new ledger's first hour does not set the month's pace.
    let elapsed = (now - since).max(TimeDelta::days(1));
    let remaining = month.end - now;
    let still_to_spend = recent.spent.0 * Decimal::from(remaining.num_seconds())
        / Decimal::from(elapsed.num_seconds());
    Ok(Usd(spent.0 + still_to_spend.round_dp(8)))
}
