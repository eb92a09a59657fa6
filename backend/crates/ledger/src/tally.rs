//! What each member and each key has spent this month, and has reserved for steps under way. Caps are checked against a copy in memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use uuid::Uuid;
use waypost_api::{MonthlySpend, Usd};

use super::Window;

#[derive(Clone, Default)]
pub struct Tally(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Each account is found by the id of its member or its key.
    accounts: Mutex<HashMap<Uuid, Account>>,
    released: Notify,
}

#[derive(Default)]
struct Account {
    /// The start of the last month in which the payer spent.
    month: DateTime<Utc>,
    /// What counts against a cap in that month.
    counted: Usd,
    /// What is set aside for the steps that this replica has under way.
    reserved: Usd,
    /// Whether a step was added after the latest reading of the ledger began.
    has_new_steps: bool,
}

/// The most that a member or a key may have spent and reserved for another step to begin.
#[derive(Clone, Copy)]
pub struct Limit {
    pub payer: Uuid,
    pub amount: Usd,
}

/// Why a payer has no room under its limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shortfall {
    Spent(Uuid),
    /// There may be room again once a step under way has ended.
    Reserved(Uuid),
}

/// Money that is set aside for a step. Dropping it gives the money back.
pub struct Reservation {
    tally: Tally,
    payers: Vec<Uuid>,
    amount: Usd,
}

impl Account {
    fn counted_in(&self, month: DateTime<Utc>) -> Usd {
        if self.month == month {
            self.counted
        } else {
            Usd::ZERO
        }
    }
}

/// By the ids of members and of keys.
pub async fn by_payer(
    pool: &PgPool,
    now: DateTime<Utc>,
) -> sqlx::Result<HashMap<Uuid, MonthlySpend>> {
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
        (
            row.payer,
            MonthlySpend {
                spend_usd: row.spent,
                unpriced_steps: row.unpriced,
                counted_usd: row.counted,
            },
        )
    });
    Ok(rows.collect())
}

impl Tally {
    /// Takes up what other replicas have spent, and any estimate that the ledger has replaced with a real cost.
    ///
    /// A step of this replica is added here before it is written. So for a payer who may have such a step, the
    /// greater of the two figures counts. `payers_of_live_runs` names those whose runs are not wholly written yet.
    pub async fn catch_up(
        &self,
        pool: &PgPool,
        now: DateTime<Utc>,
        payers_of_live_runs: impl FnOnce() -> HashSet<Uuid>,
    ) -> sqlx::Result<()> {
        for account in self.0.accounts.lock().values_mut() {
            account.has_new_steps = false;
        }
        let live_payers = payers_of_live_runs();
        let ledger = by_payer(pool, now).await?;
        let month = Window::month(now).start;
        let mut accounts = self.0.accounts.lock();
        for (payer, spend) in ledger {
            let account = accounts.entry(payer).or_default();
            if account.month > month {
                continue;
            }
            account.counted = if account.has_new_steps || live_payers.contains(&payer) {
                account.counted_in(month).max(spend.counted_usd)
            } else {
                spend.counted_usd
            };
            account.month = month;
        }
        Ok(())
    }

    /// Like the ledger, it counts a step in the month in which that began.
    pub fn add(&self, payers: impl IntoIterator<Item = Uuid>, began: DateTime<Utc>, amount: Usd) {
        let month = Window::month(began).start;
        let mut accounts = self.0.accounts.lock();
        for payer in payers {
            let account = accounts.entry(payer).or_default();
            if account.month <= month {
                account.counted = Usd(account.counted_in(month).0 + amount.0);
                account.month = month;
                account.has_new_steps = true;
            }
        }
    }

    pub fn of(&self, payer: Uuid, now: DateTime<Utc>) -> Usd {
        let month = Window::month(now).start;
        self.0
            .accounts
            .lock()
            .get(&payer)
            .map_or(Usd::ZERO, |account| account.counted_in(month))
    }

    /// Sets `amount` aside for each payer, if each of `limits` still has some room. The amount need not fit into that
    /// room, so a payer who is under its cap can always make one request.
    pub fn reserve(
        &self,
        payers: Vec<Uuid>,
        amount: Usd,
        limits: &[Limit],
        now: DateTime<Utc>,
    ) -> Result<Reservation, Shortfall> {
        let month = Window::month(now).start;
        let mut accounts = self.0.accounts.lock();
        let mut fully_reserved = None;
        for limit in limits {
            let account = accounts.entry(limit.payer).or_default();
            let counted = account.counted_in(month);
            if counted >= limit.amount {
                return Err(Shortfall::Spent(limit.payer));
            }
            if counted.0 + account.reserved.0 >= limit.amount.0 {
                fully_reserved = Some(limit.payer);
            }
        }
        if let Some(payer) = fully_reserved {
            return Err(Shortfall::Reserved(payer));
        }
        for payer in &payers {
            accounts.entry(*payer).or_default().reserved.0 += amount.0;
        }
        Ok(Reservation {
            tally: self.clone(),
            payers,
            amount,
        })
    }

    /// Resolves when the next reservation is given back, counted from this call.
    pub fn next_release(&self) -> Notified<'_> {
        self.0.released.notified()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut accounts = self.tally.0.accounts.lock();
        for payer in &self.payers {
            accounts.entry(*payer).or_default().reserved.0 -= self.amount.0;
        }
        drop(accounts);
        self.tally.0.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_month_begins_at_nothing_and_a_late_step_stays_in_its_own() {
        let (tally, key) = (Tally::default(), Uuid::max());
        let [last_second, next] =
            ["2026-01-31T23:59:59Z", "2026-02-01T00:00:00Z"].map(|time| time.parse().unwrap());
        let usd = |dollars: u8| Usd(dollars.into());
        tally.add([key], last_second, usd(1));
        tally.add([key], last_second, usd(2));
        assert_eq!(
            [tally.of(key, last_second), tally.of(key, next)],
            [usd(3), usd(0)]
        );
        tally.add([key], next, usd(4));
        tally.add([key], last_second, usd(8));
        assert_eq!(tally.of(key, next), usd(4));
    }
}
