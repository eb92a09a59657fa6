//! The hard monthly caps of members and keys. No run begins once one is reached; one that has begun goes on.

use chrono::Utc;

use super::Runs;
use crate::auth::Caller;
use crate::error::{Error, Kind, Result};
use crate::ledger::Window;

impl Runs {
    pub(super) fn require_room(&self, caller: &Caller) -> Result<()> {
        let of_key = caller.key().map(|key| (key.id, key.settings.cap_usd, "The key", &key.settings.name));
        for (payer, cap, what, name) in
            of_key.into_iter().chain([(caller.id, caller.cap_usd, "The member", &caller.name)])
        {
            let Some(cap) = cap else { continue };
            let now = Utc::now();
            if self.0.tally.of(payer, now) >= cap {
                let reset = Window::month(now).end.date_naive();
                let message =
                    format!("{what} “{name}” has reached the monthly cap of {cap}. It resets on {reset}, UTC.");
                return Err(Error::new(Kind::OverCap, message));
            }
        }
        Ok(())
    }
}

pub(super) fn has_cap(caller: &Caller) -> bool {
    caller.cap_usd.is_some() || caller.key().is_some_and(|key| key.settings.cap_usd.is_some())
}
