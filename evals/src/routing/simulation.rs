//! Sends simulated requests through seeded worlds, and adds up their cost and their waiting time.

use chrono::{DateTime, TimeDelta};
use fastrand::Rng;
use waypost_api::{Reason, Strategy};
use waypost_gateway::scoring::{self, Candidate};
use waypost_ledger::{Health, Observation};

use super::world::{
    ENTRY_COUNT, EntryState, FAILURE_MS, Scenario, TOTAL_MINUTES, TROUBLE_MINUTES, World, noise,
    rank_by,
};

const WORLD_COUNT: u64 = 100;
const OUTPUT_TOKENS: f64 = 300.0;

/// What decides the order in which a route's entries are tried.
#[derive(Clone, Copy)]
pub enum Router {
    /// The server's own scoring, with this strategy.
    Waypost(Strategy),
    /// Knows the true state of every entry, and so never tries one that is down.
    Oracle,
}

pub struct Simulation {
    pub scenario: Scenario,
    /// What the route should minimise: the price or the latency.
    pub goal: Strategy,
    pub requests_per_minute: f64,
    pub first_seed: u64,
}

#[derive(Default)]
pub struct Totals {
    pub requests: f64,
    pub cost: f64,
    /// The time until the first content, including failed attempts.
    pub wait_ms: f64,
    pub failed_attempts: f64,
    /// For each world, the minutes from the end of the trouble until the affected entry had the
    /// best score again. They are sorted, and infinite if it never did.
    pub recovery_minutes: Vec<f64>,
}

/// The random part of one attempt at one entry.
struct Luck {
    /// The attempt fails if this is below the entry's failure rate.
    roll: f64,
    latency_factor: f64,
    speed_factor: f64,
}

impl Luck {
    fn draw(rng: &mut Rng) -> Self {
        Self {
            roll: rng.f64(),
            latency_factor: noise(rng),
            speed_factor: noise(rng).sqrt(),
        }
    }
}

impl Simulation {
    /// Runs the router in each world. Every router meets the same worlds, arrivals and luck.
    pub fn run(&self, router: Router) -> Totals {
        let mut totals = Totals::default();
        for seed in self.first_seed..self.first_seed + WORLD_COUNT {
            self.run_world(seed, router, &mut totals);
        }
        totals.recovery_minutes.sort_by(f64::total_cmp);
        totals
    }

    fn run_world(&self, seed: u64, router: Router, totals: &mut Totals) {
        let mut rng = Rng::with_seed(seed);
        let world = World::new(self.scenario, self.goal, &mut rng);
        let mut chain: Vec<_> = (0..ENTRY_COUNT)
            .map(|_| Candidate {
                price: None,
                health: Health::default(),
            })
            .collect();
        let mut minute = 0.0;
        let mut recovery_minutes = None;
        while minute < TOTAL_MINUTES {
            let now = DateTime::UNIX_EPOCH + TimeDelta::milliseconds((minute * 60_000.0) as i64);
            let entries = world.entries_at(minute);
            // Luck is drawn for every entry, so that later draws do not depend on which are tried.
            let luck: Vec<_> = entries.iter().map(|_| Luck::draw(&mut rng)).collect();
            for (candidate, entry) in chain.iter_mut().zip(&entries) {
                candidate.price = Some(entry.price);
            }

            let order = match router {
                Router::Oracle => rank_by(&entries, |entry| oracle_score(self.goal, entry)),
                Router::Waypost(strategy) => {
                    let places = scoring::order(strategy, &chain, None, now);
                    let first = &places[0];
                    let leads_by_score =
                        first.index == world.affected && first.reason != Reason::Trial;
                    if minute >= TROUBLE_MINUTES.end && leads_by_score {
                        recovery_minutes.get_or_insert(minute - TROUBLE_MINUTES.end);
                    }
                    places.iter().map(|place| place.index).collect()
                }
            };

            totals.requests += 1.0;
            for index in order {
                let entry = &entries[index];
                let luck = &luck[index];
                let ok = luck.roll >= entry.failure_rate;
                let wait_ms = if ok {
                    entry.median_ms * luck.latency_factor
                } else {
                    FAILURE_MS
                };
                let streaming_ms =
                    1000.0 * OUTPUT_TOKENS / (entry.tokens_per_second * luck.speed_factor);
                chain[index].health.record(&Observation {
                    at: now,
                    ok,
                    latency_ms: (wait_ms + streaming_ms) as i64,
                    first_content_ms: Some(wait_ms as i64),
                    output_tokens: Some(OUTPUT_TOKENS as i64),
                    retry_after_ms: None,
                });
                totals.wait_ms += wait_ms;
                if ok {
                    totals.cost += entry.price;
                    break;
                }
                totals.failed_attempts += 1.0;
            }

            // Requests arrive as a Poisson process, so the gaps between them are exponential.
            minute += -(1.0 - rng.f64()).ln() / self.requests_per_minute;
        }
        totals
            .recovery_minutes
            .push(recovery_minutes.unwrap_or(f64::INFINITY));
    }
}

/// Returns what the oracle minimises: the expected wait, or the price.
fn oracle_score(goal: Strategy, entry: &EntryState) -> f64 {
    if goal == Strategy::Latency {
        return entry.median_ms + FAILURE_MS * entry.failure_rate / (1.0 - entry.failure_rate);
    }
    if entry.failure_rate < 1.0 {
        entry.price
    } else {
        f64::INFINITY
    }
}
