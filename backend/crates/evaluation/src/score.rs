//! The result of one case: its mark, and the samples that it adds to the suite's metrics.

use waypost_api::Mark;

pub struct Score {
    pub mark: Mark,
    /// Why the case did not pass. It is empty for a case that passed.
    pub reason: String,
    pub samples: Vec<Sample>,
}

/// One case's value for one metric.
pub struct Sample {
    pub metric: &'static str,
    pub value: f64,
}

impl Score {
    pub fn passed() -> Self {
        Self::new(Mark::Passed, String::new())
    }

    /// Returns the score of a case that can neither pass nor fail.
    pub fn uncounted(reason: impl Into<String>) -> Self {
        Self::new(Mark::Uncounted, reason.into())
    }

    /// Returns the score of a case in which a provider failed.
    pub fn error(reason: String) -> Self {
        Self::new(Mark::Error, reason)
    }

    fn new(mark: Mark, reason: String) -> Self {
        Self {
            mark,
            reason,
            samples: Vec::new(),
        }
    }

    /// Marks the case as failed. If it fails several checks, the first reason is kept.
    pub fn fail(&mut self, reason: impl Into<String>) {
        if self.mark == Mark::Passed {
            self.mark = Mark::Failed;
            self.reason = reason.into();
        }
    }

    pub fn record(&mut self, metric: &'static str, value: f64) {
        self.samples.push(Sample { metric, value });
    }

    /// Records 1 or 0 for a metric that is a share of the cases.
    pub fn record_flag(&mut self, metric: &'static str, holds: bool) {
        self.record(metric, f64::from(holds));
    }
}
