//! The hard monthly caps of members and keys.
//!
//! No run begins once a cap is reached. Each step of a capped run also reserves what it may cost, so that requests
//! which arrive together cannot all slip under the cap. A run that has begun its answer goes on to its end.

use std::time::Duration;

use chrono::Utc;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;
use waypost_api::{Status, Usd};
use waypost_core::error::{Error, Kind, Result};
use waypost_ledger::{Limit, Reservation, Shortfall, Window};
use waypost_store::auth::Caller;

use super::{EarlyEnd, Run, Runs};

/// How long a step waits for others to end while their reservations take up the rest of a cap.
const MAX_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Cap {
    payer: Uuid,
    amount: Usd,
    /// The holder as a message names it, such as “The key “Script””.
    holder: String,
}

impl Cap {
    /// The caps of the caller's key and of the caller.
    pub fn all_of(caller: &Caller) -> Vec<Self> {
        let mut caps = Vec::new();
        if let Some(key) = caller.key()
            && let Some(amount) = key.settings.cap_usd
        {
            caps.push(Self {
                payer: key.id,
                amount,
                holder: format!("The key “{}”", key.settings.name),
            });
        }
        if let Some(amount) = caller.cap_usd {
            caps.push(Self {
                payer: caller.id,
                amount,
                holder: format!("The member “{}”", caller.name),
            });
        }
        caps
    }

    fn reached(&self) -> Error {
        let Self { holder, amount, .. } = self;
        let reset = Window::month(Utc::now()).end.date_naive();
        Error::new(
            Kind::OverCap,
            format!("{holder} has reached the monthly cap of {amount}. It resets on {reset}, UTC."),
        )
    }

    fn fully_reserved(&self) -> Error {
        let Self { holder, amount, .. } = self;
        let message = format!(
            "{holder} has requests under way that may use up the monthly cap of {amount}. Try again when they have ended."
        );
        Error {
            retry_after: Some(MAX_WAIT),
            ..Error::new(Kind::CapReserved, message)
        }
    }
}

impl Runs {
    pub(super) fn require_room(&self, caps: &[Cap]) -> Result<()> {
        let now = Utc::now();
        match caps
            .iter()
            .find(|cap| self.0.tally.of(cap.payer, now) >= cap.amount)
        {
            Some(cap) => Err(cap.reached()),
            None => Ok(()),
        }
    }
}

impl Run {
    /// Whether its owner or its key has a cap.
    pub fn is_capped(&self) -> bool {
        !self.caps.is_empty()
    }

    /// Reserves `amount` against the run's caps, and waits a while if other reservations are in the way.
    pub(super) async fn reserve(&self, amount: Usd) -> Result<Reservation, EarlyEnd> {
        let tally = &self.runs.0.tally;
        let limits = self.limits();
        let deadline = Instant::now() + MAX_WAIT;
        loop {
            let released = tally.next_release();
            let payers = self.caps.iter().map(|cap| cap.payer).collect();
            match tally.reserve(payers, amount, &limits, Utc::now()) {
                Ok(reservation) => return Ok(reservation),
                Err(Shortfall::Spent(payer)) => return Err(self.cap_of(payer).reached().into()),
                Err(Shortfall::Reserved(payer)) => {
                    if self
                        .unless_halted(timeout_at(deadline, released))
                        .await?
                        .is_err()
                    {
                        return Err(self.cap_of(payer).fully_reserved().into());
                    }
                    self.require_going()?;
                }
            }
        }
    }

    /// Returns no limit once the run has begun its answer. Until then, what it has spent on the way to that answer,
    /// such as for a classifier or an attempt that failed, is not held against it.
    fn limits(&self) -> Vec<Limit> {
        let record = self.live.record.lock();
        let mut answering_steps = record.steps.iter().filter(|step| !step.purpose.is_aside());
        if answering_steps.any(|step| step.status == Status::Done) {
            return Vec::new();
        }
        let own_spend: Usd = record
            .steps
            .iter()
            .filter_map(|step| step.cost_usd.or(step.estimate_usd))
            .sum();
        self.caps
            .iter()
            .map(|cap| Limit {
                payer: cap.payer,
                amount: Usd(cap.amount.0 + own_spend.0),
            })
            .collect()
    }

    fn cap_of(&self, payer: Uuid) -> &Cap {
        self.caps
            .iter()
            .find(|cap| cap.payer == payer)
            .expect("a shortfall names the payer of one of the limits")
    }
}
