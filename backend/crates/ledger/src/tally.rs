//! Counts in memory what each payer has spent this month, and has reserved for running steps.
//!
//! A payer is a member or a key. Caps are checked against this tally, so that a request reads
//! nothing from Postgres.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use uuid::Uuid;
use waypost_api::Usd;

use crate::totals::spend_by_payer;
use crate::window::Window;

/// A handle to this replica's tally. Its clones share the same accounts.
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
    /// The amount that counts against a cap in that month.
    counted: Usd,
    /// The amount that is set aside for this replica's running steps.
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
    /// The payer has spent its whole limit.
    Spent(Uuid),
    /// Running steps have reserved the rest, so there may be room again once one has ended.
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

impl Tally {
    /// Takes up what other replicas have spent, and any estimate that the ledger has replaced with
    /// a real cost.
    ///
    /// A step of this replica is added here before it is written. So for a payer who may have such
    /// a step, the greater of the two figures counts. `payers_of_live_runs` names those whose runs
    /// are not wholly written yet.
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
        let ledger = spend_by_payer(pool, now).await?;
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

    /// Adds a step's cost to each payer. As in the ledger, it counts in the month in which the step
    /// began.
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

    /// Returns the amount that counts against the payer's cap this month.
    pub fn of(&self, payer: Uuid, now: DateTime<Utc>) -> Usd {
        let month = Window::month(now).start;
        self.0
            .accounts
            .lock()
            .get(&payer)
            .map_or(Usd::ZERO, |account| account.counted_in(month))
    }

    /// Sets `amount` aside for each payer, if each of `limits` still has some room. The amount need
    /// not fit into that room, so a payer who is under its cap can always make one request.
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
        let tally = Tally::default();
        let key = Uuid::max();
        let last_second = "2026-01-31T23:59:59Z".parse().unwrap();
        let next = "2026-02-01T00:00:00Z".parse().unwrap();
        let usd = |dollars: u8| Usd(dollars.into());
        tally.add([key], last_second, usd(1));
        tally.add([key], last_second, usd(2));
        assert_eq!(tally.of(key, last_second), usd(3));
        assert_eq!(tally.of(key, next), usd(0));
        tally.add([key], next, usd(4));
        tally.add([key], last_second, usd(8));
        assert_eq!(tally.of(key, next), usd(4));
    }
}
