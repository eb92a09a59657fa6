//! Works out how well one model at one provider has been doing: its uptime, latency and speed.
//!
//! Health is a pure fold over the model's steps, in which older steps count for less.
//! `docs/routing.md` has the simulation that the constants were tuned on.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

type Time = DateTime<Utc>;

/// Uptime begins as if this many requests had succeeded, so that one failure is not a verdict.
const ASSUMED_SUCCESSES: f64 = 9.0;
const UPTIME_HALF_LIFE: TimeDelta = TimeDelta::minutes(30);
/// Each request also fades those before it, so that uptime rests on about this many at most.
const UPTIME_REQUESTS: f64 = 50.0;

/// A model has recovered after this many successes in a row that span [`RECOVERY_TIME`]. Each
/// success then quarters the weight of its failures.
const RECOVERY_SUCCESSES: u32 = 4;
const RECOVERY_TIME: TimeDelta = TimeDelta::seconds(90);
/// Once a model has recovered, failures that weigh less than this are forgotten.
const NEGLIGIBLE_FAILURES: f64 = 0.2;

const TIMING_HALF_LIFE: TimeDelta = TimeDelta::minutes(2);
/// However old they are, earlier timings together count as at least this many new ones.
const MIN_TIMING_WEIGHT: f64 = 1.0;
/// However many they are, earlier timings together count as at most this many new ones.
const MAX_TIMING_WEIGHT: f64 = 30.0;
/// Two timings in a row that are off by this factor, to the same side, replace all before them.
const SHIFT_FACTOR: f64 = 2.0;
/// A reply with fewer tokens says nothing about speed.
const MIN_TOKENS_FOR_SPEED: i64 = 8;
/// A reply whose content came in less time says nothing about speed.
const MIN_MS_FOR_SPEED: i64 = 20;

/// This many failures in a row begin a cool-down, and each further one doubles it.
const FAILURES_TO_COOL: u32 = 3;
const FIRST_COOL_DOWN: TimeDelta = TimeDelta::seconds(30);
const LONGEST_COOL_DOWN: TimeDelta = TimeDelta::minutes(2);
const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::minutes(5);

/// This many of the newest requests are remembered one by one.
const KEPT_REQUESTS: usize = 12;
/// This many of the newest requests decide whether a model is failing.
const RECENT_REQUESTS: usize = 6;

/// A step whose outcome says something about its provider.
#[derive(Debug, Clone, Copy, Default)]
pub struct Observation {
    /// The time at which the step ended.
    pub at: Time,
    pub ok: bool,
    pub latency_ms: i64,
    pub first_content_ms: Option<i64>,
    pub output_tokens: Option<i64>,
    pub retry_after_ms: Option<i64>,
}

/// The record of one model at one provider.
#[derive(Debug, Clone, Default)]
pub struct Health {
    /// The weight of the successes, faded up to the time of the newest request.
    successes: f64,
    /// The weight of the failures, faded in the same way.
    failures: f64,
    /// The newest request is at the front.
    requests: VecDeque<Request>,
    streak: Streak,
    tried_at: Option<Time>,
    cool_until: Option<Time>,
    latency: Option<Timing>,
    speed: Option<Timing>,
}

#[derive(Debug, Clone, Copy)]
struct Request {
    ended_at: Time,
    ok: bool,
}

/// The requests in a row that have had the same outcome as the newest.
#[derive(Debug, Clone, Default)]
struct Streak {
    length: u32,
    since: Time,
}

/// A moving average of a latency or a speed.
#[derive(Debug, Clone, Copy)]
struct Timing {
    /// Logarithms are averaged, because timings have a long tail and only their ratios are used.
    log_mean: f64,
    last: f64,
    weight: f64,
    at: Time,
}

impl Health {
    pub fn record(&mut self, step: &Observation) {
        let fade = self.fade(step.at) * (1.0 - 1.0 / UPTIME_REQUESTS);
        self.successes = self.successes * fade + f64::from(step.ok);
        self.failures = self.failures * fade + f64::from(!step.ok);

        if self.last_ok() == Some(step.ok) {
            self.streak.length = self.streak.length.saturating_add(1);
        } else {
            self.streak = Streak {
                length: 1,
                since: step.at,
            };
        }
        self.requests.push_front(Request {
            ended_at: step.at,
            ok: step.ok,
        });
        self.requests.truncate(KEPT_REQUESTS);
        self.mark_tried(step.at);

        if step.ok {
            self.record_success(step);
            self.record_timings(step);
        } else {
            self.record_failure(step);
        }
    }

    fn record_success(&mut self, step: &Observation) {
        self.cool_until = None;
        let has_recovered = self.streak.length >= RECOVERY_SUCCESSES
            && step.at - self.streak.since >= RECOVERY_TIME;
        if !has_recovered {
            return;
        }
        if self.failures < NEGLIGIBLE_FAILURES {
            self.failures = 0.0;
        } else {
            self.failures /= 4.0;
        }
    }

    fn record_timings(&mut self, step: &Observation) {
        let Some(first_content_ms) = step.first_content_ms else {
            return;
        };
        let latency_ms = first_content_ms.max(1) as f64;
        self.latency = Some(Timing::updated(self.latency, latency_ms, step.at));

        let writing_ms = step.latency_ms - first_content_ms;
        if let Some(tokens) = step.output_tokens
            && tokens >= MIN_TOKENS_FOR_SPEED
            && writing_ms >= MIN_MS_FOR_SPEED
        {
            let tokens_per_second = 1000.0 * tokens as f64 / writing_ms as f64;
            self.speed = Some(Timing::updated(self.speed, tokens_per_second, step.at));
        }
    }

    fn record_failure(&mut self, step: &Observation) {
        if let Some(doublings) = self.streak.length.checked_sub(FAILURES_TO_COOL) {
            let wait = FIRST_COOL_DOWN * (1 << doublings.min(8));
            self.cool_until_at_least(step.at + wait.min(LONGEST_COOL_DOWN));
        }
        if let Some(retry_after_ms) = step.retry_after_ms {
            let wait = TimeDelta::milliseconds(retry_after_ms);
            self.cool_until_at_least(step.at + wait.min(LONGEST_RETRY_AFTER));
        }
    }

    fn cool_until_at_least(&mut self, end: Time) {
        self.cool_until = self.cool_until.max(Some(end));
    }

    /// Notes that a request has left, so that only one trial runs at a time, however long it takes
    /// to fail.
    pub fn mark_tried(&mut self, now: Time) {
        self.tried_at = self.tried_at.max(Some(now));
    }

    /// Returns when a request last left or ended.
    pub fn tried_at(&self) -> Option<Time> {
        self.tried_at
    }

    /// Returns the weighted share of requests that succeeded. It is 1 without history.
    pub fn uptime(&self, now: Time) -> f64 {
        let fade = self.fade(now);
        let successes = self.successes * fade + ASSUMED_SUCCESSES;
        successes / (successes + self.failures * fade)
    }

    /// Returns whether most of the recent requests failed, and at least three.
    pub fn is_failing(&self, now: Time) -> bool {
        let mut total = 0;
        let mut failed = 0;
        for request in self.requests.iter().take(RECENT_REQUESTS) {
            if now - request.ended_at < UPTIME_HALF_LIFE {
                total += 1;
                failed += u32::from(!request.ok);
            }
        }
        failed >= FAILURES_TO_COOL && 2 * failed > total
    }

    /// Returns whether the last request went well after worse ones, so that the averages lag
    /// behind.
    pub fn is_recovering(&self) -> bool {
        let is_quicker = self
            .latency
            .is_some_and(|timing| timing.last * SHIFT_FACTOR < timing.mean());
        let failed = self.requests.iter().filter(|request| !request.ok).count();
        self.last_ok() == Some(true) && (is_quicker || failed > 1)
    }

    /// Returns whether the last request succeeded, or `None` if there has been none.
    pub fn last_ok(&self) -> Option<bool> {
        self.requests.front().map(|request| request.ok)
    }

    /// Returns the end of the cool-down, if one is in force.
    pub fn cooling_until(&self, now: Time) -> Option<Time> {
        self.cool_until.filter(|until| *until > now)
    }

    /// Counts the remembered requests that ended after `time`, or all of them for `None`. Only a
    /// dozen are remembered.
    pub fn requests_since(&self, time: Option<Time>) -> usize {
        self.requests
            .iter()
            .filter(|request| Some(request.ended_at) > time)
            .count()
    }

    /// Returns the mean time to first content.
    pub fn latency_ms(&self) -> Option<f64> {
        self.latency.map(Timing::mean)
    }

    /// Returns the lower of the mean latency and the last one.
    pub fn optimistic_latency_ms(&self) -> Option<f64> {
        self.latency.map(|timing| timing.last.min(timing.mean()))
    }

    pub fn tokens_per_second(&self) -> Option<f64> {
        self.speed.map(Timing::mean)
    }

    /// Returns the share of their weight that the successes and failures still have at `now`.
    fn fade(&self, now: Time) -> f64 {
        match self.requests.front() {
            Some(newest) => decay(now - newest.ended_at, UPTIME_HALF_LIFE),
            None => 1.0,
        }
    }
}

impl Timing {
    fn first(value: f64, at: Time) -> Self {
        Self {
            log_mean: value.ln(),
            last: value,
            weight: 1.0,
            at,
        }
    }

    /// Returns the average with one more measurement in it.
    fn updated(previous: Option<Self>, value: f64, at: Time) -> Self {
        let Some(mut previous) = previous else {
            return Self::first(value, at);
        };
        if previous.has_shifted(value) {
            previous = Self::first(previous.last, at);
        }
        let faded = previous.weight * decay(at - previous.at, TIMING_HALF_LIFE);
        let weight = faded.clamp(MIN_TIMING_WEIGHT, MAX_TIMING_WEIGHT);
        Self {
            log_mean: (previous.log_mean * weight + value.ln()) / (weight + 1.0),
            last: value,
            weight: weight + 1.0,
            at,
        }
    }

    /// Returns whether the last measurement and `value` are both far above the mean, or both far
    /// below it.
    fn has_shifted(self, value: f64) -> bool {
        let last_offset = self.last.ln() - self.log_mean;
        let new_offset = value.ln() - self.log_mean;
        let limit = SHIFT_FACTOR.ln();
        last_offset.min(new_offset) > limit || last_offset.max(new_offset) < -limit
    }

    fn mean(self) -> f64 {
        self.log_mean.exp()
    }
}

/// Returns the share of its weight that something of this age still has.
fn decay(age: TimeDelta, half_life: TimeDelta) -> f64 {
    0.5_f64.powf(age.as_seconds_f64().max(0.0) / half_life.as_seconds_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    /// Records one request a second, where `+` is a success and `-` is a failure.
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
        assert_eq!(after("").uptime(at(0)), 1.0);
        assert_eq!(health.uptime(at(0)), 0.9);
        assert_eq!(health.uptime(at(1800)), 9.0 / 9.5);
        assert!(!health.is_failing(at(0)));
        assert_eq!(health.cooling_until(at(0)), None);
    }

    #[test]
    fn cool_downs_begin_at_three_in_a_row_and_stay_short() {
        let cooling = |outcomes: &str| {
            after(outcomes)
                .cooling_until(at(0))
                .map(|until| until.timestamp())
        };
        assert_eq!(cooling("--+--"), None);
        assert_eq!(cooling("---"), Some(32));
        assert_eq!(cooling("----"), Some(63));
        assert_eq!(cooling(&"-".repeat(41)), Some(160));
        assert_eq!(cooling("---+"), None);
    }

    #[test]
    fn failing_takes_most_of_the_recent_requests() {
        assert!(!after("--").is_failing(at(20)));
        assert!(after("--+-").is_failing(at(20)));
        assert!(after("++++++-+--+-").is_failing(at(20)));
        assert!(!after("------+++").is_failing(at(20)));
    }

    #[test]
    fn a_long_answer_is_not_a_slow_one() {
        let mut health = Health::default();
        health.record(&Observation {
            ok: true,
            latency_ms: 60_200,
            first_content_ms: Some(200),
            output_tokens: Some(3000),
            ..Default::default()
        });
        assert_eq!(health.latency_ms().unwrap().round(), 200.0);
        assert_eq!(health.tokens_per_second().unwrap().round(), 50.0);
    }
}
