//! What each member and each key has spent this month. Caps are checked against a copy in memory.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::{MonthlySpend, Usd};

use super::Window;

/// For the id of each member and key: the start of the last month in which it spent, and what counts for that month.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Counted>>);

type Counted = HashMap<Uuid, (DateTime<Utc>, Usd)>;

/// By the ids of members and of keys.
pub async fn by_payer(pool: &PgPool, now: DateTime<Utc>) -> sqlx::Result<HashMap<Uuid, MonthlySpend>> {
    let month = Window::month(now);
    let rows = sqlx::query!(
        r#"SELECT payer AS "payer!", sum(cost_usd) AS "spent!: Usd", sum(unpriced_steps)::bigint AS "unpriced!",
                  sum(cost_usd + estimate_usd) AS "counted!: Usd"
           FROM spend_days, unnest(array[owner_id, key_id]) AS payer
           WHERE day >= $1 AND day < $2 AND payer IS NOT NULL GROUP BY payer"#,
        month.start.date_naive(),
        month.end.date_naive()
    );
    let rows = rows.fetch_all(pool).await?.into_iter().map(|row| {
        (row.payer, MonthlySpend { spend_usd: row.spent, unpriced_steps: row.unpriced, counted_usd: row.counted })
    });
    Ok(rows.collect())
}

impl Tally {
    /// Takes up what other replicas have spent. A step of this one's is added before it is written, so the greater of
    /// the two figures never counts one twice.
    pub async fn catch_up(&self, pool: &PgPool, now: DateTime<Utc>) -> sqlx::Result<()> {
        let (payers, month) = (by_payer(pool, now).await?, Window::month(now).start);
        let mut all = self.0.lock();
        for (payer, spend) in payers {
            let counted = all.entry(payer).or_insert((month, Usd::ZERO));
            if *counted < (month, spend.counted_usd) {
                *counted = (month, spend.counted_usd);
            }
        }
        Ok(())
    }

    /// Like the ledger, it counts a step in the month in which that began.
    pub fn add(&self, payers: impl IntoIterator<Item = Uuid>, began: DateTime<Utc>, amount: Usd) {
        let (month, mut all) = (Window::month(began).start, self.0.lock());
        for payer in payers {
            match all.get_mut(&payer) {
                Some((last, counted)) if *last == month => counted.0 += amount.0,
                Some((last, _)) if *last > month => {}
                _ => _ = all.insert(payer, (month, amount)),
            }
        }
    }

    pub fn of(&self, payer: Uuid, now: DateTime<Utc>) -> Usd {
        let counted = self.0.lock().get(&payer).copied();
        counted.filter(|(month, _)| *month == Window::month(now).start).map_or(Usd::ZERO, |(_, counted)| counted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_month_begins_at_nothing_and_a_late_step_stays_in_its_own() {
        let (tally, key) = (Tally::default(), Uuid::max());
        let [last_second, next] = ["2026-01-31T23:59:59Z", "2026-02-01T00:00:00Z"].map(|time| time.parse().unwrap());
        let usd = |dollars: u8| Usd(dollars.into());
        tally.add([key], last_second, usd(1));
        tally.add([key], last_second, usd(2));
        assert_eq!([tally.of(key, last_second), tally.of(key, next)], [usd(3), usd(0)]);
        tally.add([key], next, usd(4));
        tally.add([key], last_second, usd(8));
        assert_eq!(tally.of(key, next), usd(4));
    }
}
