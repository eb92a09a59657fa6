//! The simulated world: four route entries in close competition, and the trouble that one of them
//! has.

use std::ops::Range;

use fastrand::Rng;
use waypost_api::Strategy;

pub const ENTRY_COUNT: usize = 4;
pub const TOTAL_MINUTES: f64 = 180.0;
/// The minutes during which a brown-out or an outage lasts. A price cut starts with them, and
/// stays.
pub const TROUBLE_MINUTES: Range<f64> = 60.0..90.0;
/// How many milliseconds a failed attempt adds to the wait.
pub const FAILURE_MS: f64 = 1000.0;
/// The standard deviation of the logarithm of a request's latency.
const LATENCY_SIGMA: f64 = 0.35;
/// Even a healthy entry fails this share of its requests.
const BASE_FAILURE_RATE: f64 = 0.005;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Scenario {
    Calm,
    /// The best entry fails 40% of its requests, and takes three times as long for the rest.
    BrownOut,
    /// The best entry fails every request.
    Outage,
    /// The most expensive entry becomes at least 10% cheaper than any other.
    PriceCut,
}

impl Scenario {
    pub const ALL: [Self; 4] = [Self::Calm, Self::BrownOut, Self::Outage, Self::PriceCut];
}

/// The true state of an entry. Only the oracle knows more of it than the price.
#[derive(Clone, Copy)]
pub struct EntryState {
    pub price: f64,
    pub median_ms: f64,
    pub tokens_per_second: f64,
    pub failure_rate: f64,
}

pub struct World {
    entries: Vec<EntryState>,
    scenario: Scenario,
    /// The index of the entry that the scenario affects.
    pub affected: usize,
}

impl World {
    /// Draws a world. Its prices lie within 5% of each other and its median latencies within 60%.
    /// The two are independent of each other, and of the order of the entries.
    pub fn new(scenario: Scenario, goal: Strategy, rng: &mut Rng) -> Self {
        let mut entries = Vec::new();
        for _ in 0..ENTRY_COUNT {
            entries.push(EntryState {
                price: 1.0 + 0.05 * rng.f64(),
                median_ms: 500.0 + 300.0 * rng.f64(),
                tokens_per_second: 60.0 + 30.0 * rng.f64(),
                failure_rate: BASE_FAILURE_RATE,
            });
        }
        let by_price = rank_by(&entries, |entry| entry.price);
        let by_latency = rank_by(&entries, |entry| entry.median_ms);
        // Recovery cannot be measured in a tie, so an entry that will fail gets a small, real lead.
        let affected = if matches!(scenario, Scenario::Calm | Scenario::PriceCut) {
            by_price[ENTRY_COUNT - 1]
        } else if goal == Strategy::Latency {
            entries[by_latency[0]].median_ms = 0.85 * entries[by_latency[1]].median_ms;
            by_latency[0]
        } else {
            entries[by_price[0]].price = 0.98 * entries[by_price[1]].price;
            by_price[0]
        };
        Self {
            entries,
            scenario,
            affected,
        }
    }

    pub fn entries_at(&self, minute: f64) -> Vec<EntryState> {
        let mut entries = self.entries.clone();
        let affected = &mut entries[self.affected];
        match self.scenario {
            Scenario::BrownOut if TROUBLE_MINUTES.contains(&minute) => {
                affected.failure_rate = 0.4;
                affected.median_ms *= 3.0;
            }
            Scenario::Outage if TROUBLE_MINUTES.contains(&minute) => affected.failure_rate = 1.0,
            Scenario::PriceCut if minute >= TROUBLE_MINUTES.start => affected.price = 0.9,
            _ => {}
        }
        entries
    }
}

/// Returns the indices of the entries, with the lowest score first.
pub fn rank_by(entries: &[EntryState], score: impl Fn(&EntryState) -> f64) -> Vec<usize> {
    let mut order: Vec<_> = (0..entries.len()).collect();
    order.sort_by(|a, b| score(&entries[*a]).total_cmp(&score(&entries[*b])));
    order
}

/// Draws a log-normal factor whose median is 1, with the Box–Muller transform.
pub fn noise(rng: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    let angle = std::f64::consts::TAU * rng.f64();
    let normal = radius * angle.cos();
    (LATENCY_SIGMA * normal).exp()
}
