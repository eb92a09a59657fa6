//! The truth that the simulation draws from: four entries in close competition, and what happens to the best of them.

use std::ops::Range;

use fastrand::Rng;
use waypost_api::Strategy;

pub const MINUTES: f64 = 180.0;
/// When a brown-out or an outage lasts, in minutes. A price cut comes at its start, and stays.
pub const TROUBLE: Range<f64> = 60.0..90.0;
/// The spread of one request's latency around its entry's median, as the deviation of its logarithm.
const NOISE: f64 = 0.35;
/// Even a well entry fails this often.
const USUAL_FAILURES: f64 = 0.005;
/// What a failed attempt adds to the wait, in milliseconds.
pub const FAILURE_MS: f64 = 1000.0;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Scenario {
    Calm,
    /// It fails 40% of its requests, and takes three times as long over the rest.
    BrownOut,
    Outage,
    /// The dearest becomes 10% or more cheaper than any other.
    PriceCut,
}

#[derive(Clone, Copy)]
pub struct Truth {
    pub price: f64,
    pub median_ms: f64,
    pub tokens_per_second: f64,
    pub failures: f64,
}

pub struct World {
    entries: Vec<Truth>,
    scenario: Scenario,
    /// The entry that the scenario strikes.
    pub struck: usize,
}

impl World {
    /// Prices lie within 5%, and median latencies within 60%, in no relation to each other or to the written order.
    pub fn new(scenario: Scenario, goal: Strategy, rng: &mut Rng) -> Self {
        let draw = |_| Truth {
            price: 1.0 + 0.05 * rng.f64(),
            median_ms: 500.0 + 300.0 * rng.f64(),
            tokens_per_second: 60.0 + 30.0 * rng.f64(),
            failures: USUAL_FAILURES,
        };
        let mut entries: Vec<_> = (0..4).map(draw).collect();
        let (by_price, by_latency) = (
            ranked(&entries, |entry| entry.price),
            ranked(&entries, |entry| entry.median_ms),
        );
        // “Back in front” means nothing in a dead heat, so the entry that trouble strikes has a small, real lead.
        let struck = match (scenario, goal) {
            (Scenario::Calm | Scenario::PriceCut, _) => by_price[3],
            (_, Strategy::Latency) => {
                entries[by_latency[0]].median_ms = 0.85 * entries[by_latency[1]].median_ms;
                by_latency[0]
            }
            _ => {
                entries[by_price[0]].price = 0.98 * entries[by_price[1]].price;
                by_price[0]
            }
        };
        Self {
            entries,
            scenario,
            struck,
        }
    }

    pub fn at(&self, minute: f64) -> Vec<Truth> {
        let mut entries = self.entries.clone();
        let struck = &mut entries[self.struck];
        match self.scenario {
            Scenario::BrownOut if TROUBLE.contains(&minute) => {
                (struck.failures, struck.median_ms) = (0.4, 3.0 * struck.median_ms)
            }
            Scenario::Outage if TROUBLE.contains(&minute) => struck.failures = 1.0,
            Scenario::PriceCut if minute >= TROUBLE.start => struck.price = 0.9,
            _ => {}
        }
        entries
    }
}

/// Lowest first.
pub fn ranked(entries: &[Truth], measure: impl Fn(&Truth) -> f64) -> Vec<usize> {
    let mut order: Vec<_> = (0..entries.len()).collect();
    order.sort_by(|a, b| measure(&entries[*a]).total_cmp(&measure(&entries[*b])));
    order
}

/// A log-normal factor with median 1.
pub fn noise(rng: &mut Rng) -> f64 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    (NOISE * normal).exp()
}
