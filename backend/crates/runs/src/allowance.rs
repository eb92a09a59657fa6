//! What one run of a mission may still spend.

use waypost_api::Usd;

/// The limits of one run. They are checked before every step, and reaching either stops the run.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// The most that the run may spend.
    pub usd: Usd,
    /// The most steps of unknown cost that the run may make, since `usd` cannot count those.
    pub unpriced_steps: i64,
}

impl Allowance {
    pub fn is_reached(self, spent: Usd, unpriced_steps: i64) -> bool {
        spent >= self.usd || unpriced_steps >= self.unpriced_steps
    }
}
