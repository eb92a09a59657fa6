//! The hard monthly caps of members and keys.
//!
//! No run begins once a cap is reached. Each step of a capped run also reserves what it may cost,
//! so that requests which arrive together cannot all slip under the cap. A run that has begun its
//! answer goes on to its end.

use std::time::Duration;

use chrono::Utc;
use uuid::Uuid;
use waypost_api::{Status, Usd};
use waypost_core::error::{Error, Kind, Result};
use waypost_ledger::{Limit, Tally, Window};
use waypost_store::auth::Caller;

use crate::rows::StepRow;

/// How long a step waits for others to end while their reservations take up the rest of a cap.
pub(crate) const MAX_RESERVATION_WAIT: Duration = Duration::from_secs(10);

/// The caps that apply to one run: its key's, and then its owner's.
pub(crate) struct Caps(Vec<Cap>);

struct Cap {
    /// The id of the member or the key.
    payer: Uuid,
    amount: Usd,
    /// The payer as a message names it, such as “The key “Script””.
    holder: String,
}

impl Caps {
    pub fn of(caller: &Caller) -> Self {
        let mut caps = Vec::new();
        if let Some(key) = caller.key()
            && let Some(amount) = key.settings.cap_usd
        {
            caps.push(Cap {
                payer: key.id,
                amount,
                holder: format!("The key “{}”", key.settings.name),
            });
        }
        if let Some(amount) = caller.cap_usd {
            caps.push(Cap {
                payer: caller.id,
                amount,
                holder: format!("The member “{}”", caller.name),
            });
        }
        Self(caps)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn payers(&self) -> Vec<Uuid> {
        self.0.iter().map(|cap| cap.payer).collect()
    }

    /// Fails if any of the caps has been reached.
    pub fn require_room(&self, tally: &Tally) -> Result<()> {
        let now = Utc::now();
        for cap in &self.0 {
            if tally.of(cap.payer, now) >= cap.amount {
                return Err(self.reached(cap.payer));
            }
        }
        Ok(())
    }

    /// Returns the limits for the step that follows `steps`.
    ///
    /// There are none once the run has begun its answer. Until then, what the run has spent on the
    /// way to that answer, such as for a classifier or a failed attempt, is not held against it.
    pub fn limits_after(&self, steps: &[StepRow]) -> Vec<Limit> {
        let has_begun_answer = steps
            .iter()
            .any(|step| !step.purpose.is_aside() && step.status == Status::Done);
        if has_begun_answer {
            return Vec::new();
        }

        let own_spend: Usd = steps.iter().filter_map(StepRow::cost_or_estimate).sum();
        let limit = |cap: &Cap| Limit {
            payer: cap.payer,
            amount: Usd(cap.amount.0 + own_spend.0),
        };
        self.0.iter().map(limit).collect()
    }

    /// Returns the error for a payer whose cap is used up.
    pub fn reached(&self, payer: Uuid) -> Error {
        let Cap { holder, amount, .. } = self.cap_of(payer);
        let reset = Window::month(Utc::now()).end.date_naive();
        let message =
            format!("{holder} has reached the monthly cap of {amount}. It resets on {reset}, UTC.");
        Error::new(Kind::OverCap, message)
    }

    /// Returns the error for a payer whose other requests have reserved the rest of the cap.
    pub fn fully_reserved(&self, payer: Uuid) -> Error {
        let Cap { holder, amount, .. } = self.cap_of(payer);
        let message = format!(
            "{holder} has requests under way that may use up the monthly cap of {amount}. \
             Try again when they have ended."
        );
        Error {
            retry_after: Some(MAX_RESERVATION_WAIT),
            ..Error::new(Kind::CapReserved, message)
        }
    }

    fn cap_of(&self, payer: Uuid) -> &Cap {
        let cap = self.0.iter().find(|cap| cap.payer == payer);
        cap.expect("a shortfall names the payer of one of the limits")
    }
}
