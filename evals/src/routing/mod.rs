//! Compares the server's own route scoring with a fixed order and with an oracle, in a simulation.

mod simulation;
mod world;

use waypost_api::Strategy;

use self::simulation::{Router, Simulation, Totals};
use self::world::Scenario;

/// The number of requests a minute.
pub const DEFAULT_RATE: f64 = 10.0;
/// The scoring's constants were tuned on the seeds from 0, so it is measured on other seeds.
pub const DEFAULT_FIRST_SEED: u64 = 1000;

pub fn run(requests_per_minute: f64, first_seed: u64) {
    println!(
        "| Scenario | Strategy | Cost over the oracle | Wait over the oracle | Failed attempts in \
         100 | Back in front, minutes |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for simulation in all_simulations(requests_per_minute, first_seed) {
        print_row(&simulation);
    }
}

fn all_simulations(requests_per_minute: f64, first_seed: u64) -> Vec<Simulation> {
    let mut simulations = Vec::new();
    for goal in [Strategy::Price, Strategy::Latency] {
        for scenario in Scenario::ALL {
            simulations.push(Simulation {
                scenario,
                goal,
                requests_per_minute,
                first_seed,
            });
        }
    }
    simulations
}

/// Prints the scored route's figures, with those of the fixed order and the oracle in brackets.
fn print_row(simulation: &Simulation) {
    let Simulation { scenario, goal, .. } = *simulation;
    let scored = simulation.run(Router::Waypost(goal));
    let fixed = simulation.run(Router::Waypost(Strategy::Ordered));
    let oracle = simulation.run(Router::Oracle);

    let cost = format!(
        "{:+.1}% ({:+.1}%)",
        percent_over(scored.cost, oracle.cost),
        percent_over(fixed.cost, oracle.cost)
    );
    let wait = format!(
        "{:+.1}% ({:+.1}%)",
        percent_over(scored.wait_ms, oracle.wait_ms),
        percent_over(fixed.wait_ms, oracle.wait_ms)
    );
    let failures = format!(
        "{:.1} ({:.1}; {:.1})",
        failures_per_hundred(&scored),
        failures_per_hundred(&fixed),
        failures_per_hundred(&oracle)
    );
    let recovery = match scenario {
        Scenario::BrownOut | Scenario::Outage => recovery_percentiles(&scored.recovery_minutes),
        Scenario::Calm | Scenario::PriceCut => String::new(),
    };
    println!("| {scenario:?} | `{goal}` | {cost} | {wait} | {failures} | {recovery} |");
}

fn percent_over(value: f64, baseline: f64) -> f64 {
    100.0 * (value / baseline - 1.0)
}

fn failures_per_hundred(totals: &Totals) -> f64 {
    100.0 * totals.failed_attempts / totals.requests
}

/// Formats the median, the 90th percentile and the maximum.
fn recovery_percentiles(sorted: &[f64]) -> String {
    let percentile = |percent: usize| sorted[sorted.len() * percent / 100 - 1];
    format!(
        "{:.1} / {:.1} / {:.1}",
        percentile(50),
        percentile(90),
        percentile(100)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_price_strategy_stays_near_its_oracle_and_recovers_from_an_outage() {
        assert_near_oracle(Strategy::Price, |totals| totals.cost, 2.0);
    }

    #[test]
    fn the_latency_strategy_stays_near_its_oracle_and_recovers_from_an_outage() {
        assert_near_oracle(Strategy::Latency, |totals| totals.wait_ms, 10.0);
    }

    fn assert_near_oracle(goal: Strategy, figure: fn(&Totals) -> f64, max_percent_over: f64) {
        for scenario in Scenario::ALL {
            let simulation = Simulation {
                scenario,
                goal,
                requests_per_minute: DEFAULT_RATE,
                first_seed: DEFAULT_FIRST_SEED,
            };
            let scored = simulation.run(Router::Waypost(goal));
            let oracle = simulation.run(Router::Oracle);
            let over = percent_over(figure(&scored), figure(&oracle));
            assert!(over <= max_percent_over, "{over}% over in {scenario:?}");
            if scenario == Scenario::Outage {
                let minutes = scored.recovery_minutes;
                assert!(minutes.iter().all(|&taken| taken <= 10.0), "{minutes:?}");
            }
        }
    }
}
