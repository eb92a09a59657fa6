//! What one run of a mission may still spend. It is checked before every step, and reaching it stops the run.

use waypost_api::Usd;

use super::Run;

#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub usd: Usd,
    pub unpriced_steps: i64,
}

impl Allowance {
    pub fn is_reached(self, spent: Usd, unpriced_steps: i64) -> bool {
        spent >= self.usd || unpriced_steps >= self.unpriced_steps
    }
}

impl Run {
    pub fn allow(&self, allowance: Allowance) {
        self.live.record.lock().allowance = Some(allowance);
    }

    pub fn is_over_allowance(&self) -> bool {
        let allowance = self.live.record.lock().allowance;
        allowance.is_some_and(|allowance| {
            let so_far = self.trace();
            allowance.is_reached(so_far.counted, so_far.unpriced)
        })
    }
}
