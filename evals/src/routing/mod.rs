//! Drives the server's own scoring and health through seeded worlds, beside the written order and an oracle.

mod world;

use chrono::{DateTime, TimeDelta};
use fastrand::Rng;
use waypost_api::{Reason, Strategy};
use waypost_gateway::scoring::{self, Candidate};
use waypost_ledger::{Health, Observation};

use self::world::{FAILURE_MS, MINUTES, Scenario, TROUBLE, Truth, World, noise, ranked};

pub const RATE: f64 = 10.0;
/// The constants were tuned on the seeds from 0.
pub const FIRST_SEED: u64 = 1000;
const SEEDS: u64 = 100;
const SCENARIOS: [Scenario; 4] = [
    Scenario::Calm,
    Scenario::BrownOut,
    Scenario::Outage,
    Scenario::PriceCut,
];
const OUTPUT_TOKENS: f64 = 300.0;

#[derive(Clone, Copy)]
enum Router {
    Waypost(Strategy),
    /// Knows every entry's present truth, and tries them by its measure. It never tries one that is down.
    Oracle,
}

#[derive(Default)]
struct Totals {
    requests: f64,
    cost: f64,
    /// To first content, failed attempts included.
    wait_ms: f64,
    failed_attempts: f64,
    /// For each world, the minutes from the end of the trouble until the struck entry led by its score.
    back_after: Vec<f64>,
}

/// What the oracle minimises: price, or the expected wait.
fn measure(goal: Strategy) -> fn(&Truth) -> f64 {
    match goal {
        Strategy::Latency => {
            |entry| entry.median_ms + FAILURE_MS * entry.failures / (1.0 - entry.failures)
        }
        _ => |entry| {
            if entry.failures < 1.0 {
                entry.price
            } else {
                f64::INFINITY
            }
        },
    }
}

/// Every router meets the same worlds, the same arrivals and the same luck.
fn simulate(
    scenario: Scenario,
    goal: Strategy,
    router: Router,
    rate: f64,
    first_seed: u64,
) -> Totals {
    let mut totals = Totals::default();
    for seed in first_seed..first_seed + SEEDS {
        let mut rng = Rng::with_seed(seed);
        let world = World::new(scenario, goal, &mut rng);
        let mut chain: Vec<_> = world
            .at(0.0)
            .iter()
            .map(|_| Candidate {
                price: None,
                health: Health::default(),
            })
            .collect();
        let (mut minute, mut back_after) = (0.0, None);
        while minute < MINUTES {
            let (truth, now) = (
                world.at(minute),
                DateTime::UNIX_EPOCH + TimeDelta::milliseconds((minute * 60_000.0) as i64),
            );
            let luck: Vec<_> = truth
                .iter()
                .map(|_| (rng.f64(), noise(&mut rng), noise(&mut rng).sqrt()))
                .collect();
            chain
                .iter_mut()
                .zip(&truth)
                .for_each(|(candidate, truth)| candidate.price = Some(truth.price));
            let order = match router {
                Router::Oracle => ranked(&truth, measure(goal)),
                Router::Waypost(strategy) => {
                    let places = scoring::order(strategy, &chain, None, now);
                    if minute >= TROUBLE.end
                        && places[0].at == world.struck
                        && places[0].reason != Reason::Trial
                    {
                        back_after.get_or_insert(minute - TROUBLE.end);
                    }
                    places.iter().map(|place| place.at).collect()
                }
            };
            totals.requests += 1.0;
            for at in order {
                let (entry, (roll, slowness, speed)) = (truth[at], luck[at]);
                let ok = roll >= entry.failures;
                let first_ms = if ok {
                    entry.median_ms * slowness
                } else {
                    FAILURE_MS
                };
                let latency_ms =
                    (first_ms + 1000.0 * OUTPUT_TOKENS / (entry.tokens_per_second * speed)) as i64;
                let (first_content_ms, output_tokens) =
                    (Some(first_ms as i64), Some(OUTPUT_TOKENS as i64));
                chain[at].health.record(&Observation {
                    at: now,
                    ok,
                    latency_ms,
                    first_content_ms,
                    output_tokens,
                    retry_after_ms: None,
                });
                totals.wait_ms += first_ms;
                if ok {
                    totals.cost += entry.price;
                    break;
                }
                totals.failed_attempts += 1.0;
            }
            minute -= (1.0 - rng.f64()).ln() / rate;
        }
        totals.back_after.push(back_after.unwrap_or(f64::INFINITY));
    }
    totals.back_after.sort_by(f64::total_cmp);
    totals
}

/// In per cent.
fn excess(own: f64, oracle: f64) -> f64 {
    100.0 * (own / oracle - 1.0)
}

pub fn print(rate: f64, seed: u64) {
    println!(
        "| Scenario | Strategy | Cost over the oracle | Wait over the oracle | Failed attempts in 100 | Back in front, minutes |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for goal in [Strategy::Price, Strategy::Latency] {
        for scenario in SCENARIOS {
            let run = |router| simulate(scenario, goal, router, rate, seed);
            let (own, ordered, oracle) = (
                run(Router::Waypost(goal)),
                run(Router::Waypost(Strategy::Ordered)),
                run(Router::Oracle),
            );
            let both = |figure: fn(&Totals) -> f64| {
                let [own, ordered] =
                    [&own, &ordered].map(|totals| excess(figure(totals), figure(&oracle)));
                format!("{own:+.1}% ({ordered:+.1}%)")
            };
            let failed = [&own, &ordered, &oracle]
                .map(|totals| format!("{:.1}", 100.0 * totals.failed_attempts / totals.requests));
            let back = [50, 90, 100].map(|percent| {
                format!(
                    "{:.1}",
                    own.back_after[own.back_after.len() * percent / 100 - 1]
                )
            });
            let back = if matches!(scenario, Scenario::BrownOut | Scenario::Outage) {
                back.join(" / ")
            } else {
                String::new()
            };
            let (cost, wait) = (both(|totals| totals.cost), both(|totals| totals.wait_ms));
            println!(
                "| {scenario:?} | `{goal}` | {cost} | {wait} | {} ({}; {}) | {back} |",
                failed[0], failed[1], failed[2]
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_strategy_stays_near_its_oracle_and_recovers_from_an_outage() {
        for (goal, scenario) in [Strategy::Price, Strategy::Latency]
            .into_iter()
            .flat_map(|goal| SCENARIOS.map(|scenario| (goal, scenario)))
        {
            let [own, oracle] = [Router::Waypost(goal), Router::Oracle]
                .map(|router| simulate(scenario, goal, router, RATE, FIRST_SEED));
            let (over, allowed) = match goal {
                Strategy::Price => (excess(own.cost, oracle.cost), 2.0),
                _ => (excess(own.wait_ms, oracle.wait_ms), 10.0),
            };
            assert!(
                over <= allowed,
                "{goal} is {over}% over the oracle in {scenario:?}"
            );
            assert!(
                scenario != Scenario::Outage
                    || own.back_after.iter().all(|minutes| *minutes <= 10.0),
                "{:?}",
                own.back_after
            );
        }
    }
}
