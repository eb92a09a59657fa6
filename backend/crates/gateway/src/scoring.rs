//! The one pure function that orders a chain, for serving, for the editor and for the simulation.

use chrono::{DateTime, TimeDelta, Utc};
use waypost_api::{Factors, Reason, Strategy};
use waypost_ledger::Health;

const NO_DATA: f64 = 0.5;
/// What the cheapest paid entry scores beside a free one.
const PAID_BESIDE_FREE: f64 = 0.75;

/// When an entry is due a trial: this long, and this many of the leader's requests, after its own last one.
const AFTER_SUCCESS: (TimeDelta, usize) = (TimeDelta::seconds(30), 1);
const AFTER_FAILURE: (TimeDelta, usize) = (TimeDelta::seconds(60), 3);
/// From then on, its timings are no longer held against it.
const STALE: (TimeDelta, usize) = (TimeDelta::seconds(150), 12);
/// One that has no timings waits only until the leader has enough to compare with.
const UNTIMED: usize = 3;
/// A stale entry is imagined at this share of the best latency.
const HOPED_LATENCY: f64 = 0.8;

pub struct Candidate {
    /// Input and output blended.
    pub price: Option<f64>,
    pub health: Health,
}

#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// Which of the candidates.
    pub at: usize,
    pub reason: Reason,
    pub score: Option<f64>,
    pub factors: Factors,
}

/// What a score is computed from.
#[derive(Clone, Copy)]
struct Figures {
    price: Option<f64>,
    latency: Option<f64>,
    speed: Option<f64>,
    uptime: f64,
}

/// Every candidate, in the order to try them. `sticky` is the one that last answered the chat.
pub fn order(
    strategy: Strategy,
    chain: &[Candidate],
    sticky: Option<usize>,
    now: DateTime<Utc>,
) -> Vec<Place> {
    let figures: Vec<_> = chain
        .iter()
        .map(|candidate| Figures::of(candidate, now))
        .collect();
    let is_cooling = |at: usize| chain[at].health.cooling_until(now).is_some();
    let is_scored = strategy != Strategy::Ordered;

    let mut places: Vec<_> = (0..chain.len())
        .map(|at| place(strategy, &figures, at))
        .collect();
    places.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
    places.sort_by_key(|place| {
        (
            is_cooling(place.at),
            is_scored && chain[place.at].health.is_failing(now),
        )
    });
    let Some(leader) = places.first().map(|first| first.at) else {
        return places;
    };

    let trial = || {
        let others = places[1..]
            .iter()
            .map(|place| place.at)
            .filter(|at| is_scored && !is_cooling(*at));
        let due =
            others.filter(|at| would_lead_if_well(strategy, chain, &figures, *at, leader, now));
        due.min_by_key(|at| chain[*at].health.tried_at())
            .map(|at| (at, Reason::Trial))
    };
    let usual = (
        leader,
        if is_scored {
            Reason::Score
        } else {
            Reason::WrittenOrder
        },
    );
    let (first, reason) = sticky
        .filter(|at| !is_cooling(*at))
        .map(|at| (at, Reason::Sticky))
        .or_else(trial)
        .unwrap_or(usual);
    places.sort_by_key(|place| place.at != first);
    places[0].reason = reason;
    places
}

impl Figures {
    fn of(Candidate { price, health }: &Candidate, now: DateTime<Utc>) -> Self {
        Self {
            price: *price,
            latency: health.latency_ms(),
            speed: health.tokens_per_second(),
            uptime: health.uptime(now),
        }
    }
}

fn place(strategy: Strategy, all: &[Figures], at: usize) -> Place {
    let own = all[at];
    let cheapest_paid = all
        .iter()
        .filter_map(|other| other.price)
        .filter(|price| *price > 0.0)
        .fold(f64::MAX, f64::min);
    let paid_at_best = if all.iter().any(|other| other.price == Some(0.0)) {
        PAID_BESIDE_FREE
    } else {
        1.0
    };
    let factors = Factors {
        price: own.price.map_or(NO_DATA, |price| {
            if price > 0.0 {
                paid_at_best * (cheapest_paid / price)
            } else {
                1.0
            }
        }),
        latency: own
            .latency
            .zip(best_latency(all))
            .map_or(NO_DATA, |(own, best)| best / own),
        speed: own
            .speed
            .zip(best_speed(all))
            .map_or(NO_DATA, |(own, best)| own / best),
    };
    let score = factors
        .shares(strategy)
        .map(|shares| shares.iter().sum::<f64>().min(1.0) * own.uptime);
    Place {
        at,
        reason: Reason::Failover,
        score,
        factors,
    }
}

fn best_latency(all: &[Figures]) -> Option<f64> {
    all.iter()
        .filter_map(|figures| figures.latency)
        .reduce(f64::min)
}

fn best_speed(all: &[Figures]) -> Option<f64> {
    all.iter()
        .filter_map(|figures| figures.speed)
        .reduce(f64::max)
}

/// An entry that is not asked cannot show that it has got better. So once it has waited, it is given the benefit of
/// the doubt, and it is due a trial only if that would make it the leader: nothing is spent on one that cannot win.
fn would_lead_if_well(
    strategy: Strategy,
    chain: &[Candidate],
    figures: &[Figures],
    at: usize,
    leader: usize,
    now: DateTime<Utc>,
) -> bool {
    let (health, own) = (&chain[at].health, figures[at]);
    let has_waited = |(time, requests): (TimeDelta, usize)| {
        health.tried_at().is_none_or(|tried| now - tried >= time)
            && chain[leader].health.requests_since(health.tried_at()) >= requests
    };
    let wait = match health.last_ok() {
        Some(true) => AFTER_SUCCESS,
        Some(false) => AFTER_FAILURE,
        None => (AFTER_FAILURE.0, UNTIMED),
    };
    if !has_waited(wait) {
        return false;
    }
    let mut hoped = figures.to_vec();
    hoped[at] = match health
        .hopeful_latency_ms()
        .filter(|_| !has_waited(STALE) && !health.is_recovering())
    {
        Some(latency) => Figures {
            latency: Some(latency),
            uptime: 1.0,
            ..own
        },
        None => {
            let latency = best_latency(figures).map(|best| best * HOPED_LATENCY);
            Figures {
                latency,
                speed: best_speed(figures),
                uptime: 1.0,
                ..own
            }
        }
    };
    let (its, leaders) = (
        place(strategy, &hoped, at).score,
        place(strategy, &hoped, leader).score,
    );
    its > leaders || (its == leaders && at < leader)
}

#[cfg(test)]
mod tests {
    use waypost_ledger::Observation;

    use super::*;

    fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    /// One outcome a second from `start`: `+` or `-`.
    fn entry(price: f64, latency: i64, start: i64, outcomes: &str) -> Candidate {
        let mut health = Health::default();
        for (second, outcome) in (start..).zip(outcomes.chars()) {
            let first_content_ms = Some(latency);
            health.record(&Observation {
                at: at(second),
                ok: outcome == '+',
                first_content_ms,
                ..Default::default()
            });
        }
        Candidate {
            price: Some(price).filter(|price| !price.is_nan()),
            health,
        }
    }

    fn new(price: f64) -> Candidate {
        entry(price, 0, 0, "")
    }

    /// The order, and the reason of the first.
    fn tried(
        strategy: Strategy,
        chain: &[Candidate],
        sticky: Option<usize>,
        now: i64,
    ) -> (Vec<usize>, Reason) {
        let places = order(strategy, chain, sticky, at(now));
        (
            places.iter().map(|place| place.at).collect(),
            places[0].reason,
        )
    }

    #[test]
    fn free_is_a_price_and_unknown_is_half() {
        let factors = |chain: &[Candidate]| {
            order(Strategy::Ordered, chain, None, at(0))
                .iter()
                .map(|place| place.factors.price)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            factors(&[new(2.0), new(4.0), new(f64::NAN)]),
            [1.0, 0.5, 0.5]
        );
        assert_eq!(factors(&[new(2.0), new(4.0), new(0.0)]), [0.75, 0.375, 1.0]);
    }

    #[test]
    fn a_score_is_the_weighted_mean_times_uptime() {
        let chain = [
            entry(1.0, 400, 0, "+"),
            entry(2.0, 100, 0, "+"),
            entry(1.0, 0, 0, "-"),
        ];
        for (strategy, expected) in [
            (
                Strategy::Auto,
                [0.65 / 0.75, 0.425 / 0.75, 0.9 * 0.675 / 0.75],
            ),
            (
                Strategy::Price,
                [0.915 / 0.94, 0.48 / 0.94, 0.9 * 0.92 / 0.94],
            ),
            (Strategy::Latency, [0.3 / 0.8, 0.7 / 0.8, 0.9 * 0.45 / 0.8]),
        ] {
            let places = order(strategy, &chain, None, at(0));
            assert!(places.is_sorted_by(|a, b| a.score >= b.score));
            assert!(
                places
                    .iter()
                    .all(|place| (place.score.unwrap() - expected[place.at]).abs() < 1e-9),
                "{places:?}"
            );
        }
    }

    #[test]
    fn ties_keep_the_written_order() {
        assert_eq!(
            tried(Strategy::Auto, &[new(2.0), new(1.0), new(1.0)], None, 0),
            (vec![1, 2, 0], Reason::Score)
        );
    }

    #[test]
    fn a_failing_entry_goes_behind_whatever_its_price_and_a_cooling_one_under_every_strategy() {
        let chain = [
            entry(0.0, 9, 0, "---"),
            entry(0.0, 9, 0, "--+-"),
            new(100.0),
        ];
        assert_eq!(tried(Strategy::Price, &chain, None, 5).0, [2, 1, 0]);
        assert_eq!(tried(Strategy::Ordered, &chain, None, 5).0, [1, 2, 0]);
        assert_eq!(tried(Strategy::Ordered, &chain, None, 32).0, [0, 1, 2]);
    }

    #[test]
    fn a_chat_sticks_unless_its_entry_is_cooling() {
        let chain = [new(1.0), new(9.0), entry(1.0, 9, 0, "---")];
        assert_eq!(
            tried(Strategy::Price, &chain, Some(1), 5),
            (vec![1, 0, 2], Reason::Sticky)
        );
        assert_eq!(
            tried(Strategy::Price, &chain, Some(2), 5),
            (vec![0, 1, 2], Reason::Score)
        );
    }

    #[test]
    fn only_an_entry_that_could_lead_gets_a_trial_and_only_one_at_a_time() {
        let mut chain = [
            entry(1.0, 100, 0, "---"),
            entry(2.0, 100, 10, "+++"),
            new(3.0),
        ];
        assert_eq!(
            tried(Strategy::Price, &chain, None, 61),
            (vec![1, 2, 0], Reason::Score)
        );
        assert_eq!(
            tried(Strategy::Price, &chain, None, 62),
            (vec![0, 1, 2], Reason::Trial)
        );
        chain[0].health.tried(at(62));
        assert_eq!(tried(Strategy::Price, &chain, None, 63).1, Reason::Score);
        assert_eq!(
            tried(Strategy::Latency, &chain, None, 63),
            (vec![2, 1, 0], Reason::Trial)
        );
    }
}
