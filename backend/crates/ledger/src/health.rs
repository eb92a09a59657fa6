//! How one entry has been doing: a pure fold over its steps, in which older ones count for less.
//! `docs/routing.md` has the simulation that these constants were tuned on.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

type Time = DateTime<Utc>;

/// Uptime begins as if this many requests had succeeded, so that one failure is not a verdict.
const ASSUMED_SUCCESSES: f64 = 9.0;
const UPTIME_HALF_LIFE: TimeDelta = TimeDelta::minutes(30);
/// Each request also fades those before it, so that uptime rests on about this many at most.
const UPTIME_REQUESTS: f64 = 50.0;
/// After this many successes in a row over this long, the trouble is over, and each further one quarters its weight.
const RECOVERED: (u32, TimeDelta) = (4, TimeDelta::seconds(90));

const TIMING_HALF_LIFE: TimeDelta = TimeDelta::minutes(2);
/// However old, earlier timings count as at least this many new ones, and however many, as at most that many.
const TIMING_WEIGHT: (f64, f64) = (1.0, 30.0);
/// Two timings in a row that are off by this factor, to the same side, replace all before them.
const SHIFT: f64 = 2.0;
/// A reply of fewer tokens, or one that came within this many milliseconds, says nothing about tokens a second.
const TIMED: (i64, i64) = (8, 20);

const FAILURES_TO_COOL: u32 = 3;
/// The first cool-down, and the longest that doubling makes it.
const COOL_DOWN: (TimeDelta, TimeDelta) = (TimeDelta::seconds(30), TimeDelta::minutes(2));
const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::minutes(5);
/// How many outcomes are kept as they were.
const KEPT: usize = 12;
/// How many of those are “recent requests”.
const RECENT: usize = 6;

/// A step that says something about its provider.
#[derive(Debug, Clone, Copy, Default)]
pub struct Observation {
    /// When it ended.
    pub at: Time,
    pub ok: bool,
    pub latency_ms: i64,
    pub first_content_ms: Option<i64>,
    pub output_tokens: Option<i64>,
    pub retry_after_ms: Option<i64>,
}

#[derive(Debug, Clone, Default)]
pub struct Health {
    /// Both as of the newest outcome.
    successes: f64,
    failures: f64,
    /// Newest first.
    outcomes: VecDeque<(Time, bool)>,
    /// How many in a row have been like the newest, and since when.
    streak: (u32, Time),
    tried_at: Option<Time>,
    cool_until: Option<Time>,
    latency: Option<Timing>,
    speed: Option<Timing>,
}

/// A mean of logarithms, since timings have a long tail and only their ratios are used.
#[derive(Debug, Clone, Copy)]
struct Timing {
    mean: f64,
    last: f64,
    weight: f64,
    at: Time,
}

impl Health {
    pub fn record(&mut self, seen: &Observation) {
        let fade = self.fade(seen.at) * (1.0 - 1.0 / UPTIME_REQUESTS);
        self.successes = self.successes * fade + f64::from(seen.ok);
        self.failures = self.failures * fade + f64::from(!seen.ok);
        let goes_on = self.outcomes.front().is_some_and(|(_, ok)| *ok == seen.ok);
        self.streak = if goes_on {
            (self.streak.0.saturating_add(1), self.streak.1)
        } else {
            (1, seen.at)
        };
        self.outcomes.push_front((seen.at, seen.ok));
        self.outcomes.truncate(KEPT);
        self.tried(seen.at);
        if seen.ok {
            self.record_success(seen)
        } else {
            self.record_failure(seen)
        }
    }

    fn record_success(&mut self, seen: &Observation) {
        self.cool_until = None;
        if self.streak.0 >= RECOVERED.0 && seen.at - self.streak.1 >= RECOVERED.1 {
            self.failures = if self.failures < 0.2 {
                0.0
            } else {
                self.failures / 4.0
            };
        }
        let Some(first) = seen.first_content_ms else {
            return;
        };
        Timing::add(&mut self.latency, first.max(1) as f64, seen.at);
        if let Some(tokens) = seen
            .output_tokens
            .filter(|tokens| *tokens >= TIMED.0 && seen.latency_ms - first >= TIMED.1)
        {
            Timing::add(
                &mut self.speed,
                1000.0 * tokens as f64 / (seen.latency_ms - first) as f64,
                seen.at,
            );
        }
    }

    fn record_failure(&mut self, seen: &Observation) {
        let doublings = self.streak.0.checked_sub(FAILURES_TO_COOL);
        let earned =
            doublings.map(|doublings| (COOL_DOWN.0 * (1 << doublings.min(8))).min(COOL_DOWN.1));
        let asked = seen
            .retry_after_ms
            .map(|ms| TimeDelta::milliseconds(ms).min(LONGEST_RETRY_AFTER));
        self.cool_until = self
            .cool_until
            .max(earned.max(asked).map(|wait| seen.at + wait));
    }

    /// Notes that a request has left, so that one trial is under way at a time however long it takes to fail.
    pub fn tried(&mut self, now: Time) {
        self.tried_at = self.tried_at.max(Some(now));
    }

    pub fn tried_at(&self) -> Option<Time> {
        self.tried_at
    }

    pub fn uptime(&self, now: Time) -> f64 {
        let successes = self.successes * self.fade(now) + ASSUMED_SUCCESSES;
        successes / (successes + self.failures * self.fade(now))
    }

    /// Whether it failed most of its recent requests, and at least three.
    pub fn is_failing(&self, now: Time) -> bool {
        let recent = self
            .outcomes
            .iter()
            .take(RECENT)
            .filter(|(at, _)| now - *at < UPTIME_HALF_LIFE);
        let (failed, all) = recent.fold((0, 0), |(failed, all), (_, ok)| {
            (failed + u32::from(!ok), all + 1)
        });
        failed >= FAILURES_TO_COOL && 2 * failed > all
    }

    /// Whether its last few requests went well after worse ones, so that its means lag behind it.
    pub fn is_recovering(&self) -> bool {
        let is_quicker = self
            .latency
            .is_some_and(|timing| timing.last * SHIFT < timing.mean.exp());
        self.last_ok() == Some(true)
            && (is_quicker || self.outcomes.iter().filter(|(_, ok)| !ok).count() > 1)
    }

    /// `None` without history.
    pub fn last_ok(&self) -> Option<bool> {
        self.outcomes.front().map(|(_, ok)| *ok)
    }

    pub fn cooling_until(&self, now: Time) -> Option<Time> {
        self.cool_until.filter(|until| *until > now)
    }

    /// Counts to a dozen at most.
    pub fn requests_since(&self, time: Option<Time>) -> usize {
        self.outcomes
            .iter()
            .filter(|(at, _)| Some(*at) > time)
            .count()
    }

    pub fn latency_ms(&self) -> Option<f64> {
        self.latency.map(|timing| timing.mean.exp())
    }

    /// The better of the mean and the last one.
    pub fn hopeful_latency_ms(&self) -> Option<f64> {
        self.latency
            .map(|timing| timing.last.min(timing.mean.exp()))
    }

    pub fn tokens_per_second(&self) -> Option<f64> {
        self.speed.map(|timing| timing.mean.exp())
    }

    fn fade(&self, now: Time) -> f64 {
        self.outcomes
            .front()
            .map_or(1.0, |(at, _)| fade(now - *at, UPTIME_HALF_LIFE))
    }
}

impl Timing {
    fn add(timing: &mut Option<Self>, value: f64, at: Time) {
        let (mean, weight) = timing.map_or((0.0, 0.0), |old| {
            let [before, now] = [old.last, value].map(|timing| timing.ln() - old.mean);
            if before.min(now) > SHIFT.ln() || before.max(now) < -SHIFT.ln() {
                return (old.last.ln(), 1.0);
            }
            let faded = old.weight * fade(at - old.at, TIMING_HALF_LIFE);
            (
                old.mean,
                faded.clamp(TIMING_WEIGHT.0.min(old.weight), TIMING_WEIGHT.1),
            )
        });
        *timing = Some(Self {
            mean: (mean * weight + value.ln()) / (weight + 1.0),
            last: value,
            weight: weight + 1.0,
            at,
        });
    }
}

fn fade(age: TimeDelta, half_life: TimeDelta) -> f64 {
    0.5_f64.powf(age.as_seconds_f64().max(0.0) / half_life.as_seconds_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    /// One outcome a second: `+` or `-`.
    fn after(outcomes: &str) -> Health {
        let mut health = Health::default();
        for (second, outcome) in (0..).zip(outcomes.chars()) {
            health.record(&Observation {
                at: at(second),
                ok: outcome == '+',
                ..Observation::default()
            });
        }
        health
    }

    #[test]
    fn one_failure_is_not_a_verdict_and_fades() {
        let health = after("-");
        assert_eq!(
            (
                after("").uptime(at(0)),
                health.uptime(at(0)),
                health.uptime(at(1800))
            ),
            (1.0, 0.9, 9.0 / 9.5)
        );
        assert!(!health.is_failing(at(0)) && health.cooling_until(at(0)).is_none());
    }

    #[test]
    fn cool_downs_begin_at_three_in_a_row_and_stay_short() {
        let cooling = |outcomes: &str| {
            after(outcomes)
                .cooling_until(at(0))
                .map(|until| until.timestamp())
        };
        assert_eq!(
            ["--+--", "---", "----", &"-".repeat(41), "---+"].map(cooling),
            [None, Some(32), Some(63), Some(160), None]
        );
    }

    #[test]
    fn failing_takes_most_of_the_recent_requests() {
        let failing = ["--", "--+-", "++++++-+--+-", "------+++"]
            .map(|outcomes| after(outcomes).is_failing(at(20)));
        assert_eq!(failing, [false, true, true, false]);
    }

    #[test]
    fn a_long_answer_is_not_a_slow_one() {
        let mut health = Health::default();
        let (first_content_ms, output_tokens) = (Some(200), Some(3000));
        health.record(&Observation {
            ok: true,
            latency_ms: 60_200,
            first_content_ms,
            output_tokens,
            ..Default::default()
        });
        assert_eq!(
            [health.latency_ms(), health.tokens_per_second()].map(|value| value.unwrap().round()),
            [200.0, 50.0]
        );
    }
}
