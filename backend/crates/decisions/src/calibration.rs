//! Compares the probabilities that each version of the model gave with the recorded outcomes.

use uuid::Uuid;
use waypost_api::{Calibration, CalibrationBin, WhatIf};
use waypost_core::error::Result;

use crate::service::Decisions;

/// The outcomes of one model and name whose probabilities begin with the same two decimals.
struct Bucket {
    model: String,
    name: String,
    hundredths: i32,
    outcomes: i64,
    came_true: i64,
    probabilities: f64,
    squared_errors: f64,
}

/// The sums over several buckets.
#[derive(Default)]
struct Totals {
    outcomes: i64,
    came_true: i64,
    probabilities: f64,
    squared_errors: f64,
}

impl Decisions {
    /// Returns the calibration of each version of the model. `owner` narrows it to one person's
    /// decisions, and `name` to one kind of decision.
    pub async fn calibration(
        &self,
        owner: Option<Uuid>,
        name: Option<&str>,
    ) -> Result<Vec<Calibration>> {
        let buckets = sqlx::query_as!(
            Bucket,
            r#"SELECT model, name, floor(probability * 100 + 1e-6)::int AS "hundredths!",
                      count(*) AS "outcomes!",
                      count(*) FILTER (WHERE outcome = subject) AS "came_true!",
                      sum(probability) AS "probabilities!",
                      sum((probability - (outcome = subject)::int) ^ 2) AS "squared_errors!"
               FROM decision_answers JOIN decisions ON id = decision_id
               WHERE outcome IS NOT NULL
                 AND ($1::uuid IS NULL OR owner_id = $1) AND ($2::text IS NULL OR name = $2)
               GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2"#,
            owner,
            name
        )
        .fetch_all(&self.pool)
        .await?;

        let by_model = buckets.chunk_by(|a, b| a.model == b.model);
        Ok(by_model.map(model_calibration).collect())
    }
}

impl Totals {
    fn of<'a>(buckets: impl IntoIterator<Item = &'a Bucket>) -> Self {
        let mut totals = Self::default();
        for bucket in buckets {
            totals.outcomes += bucket.outcomes;
            totals.came_true += bucket.came_true;
            totals.probabilities += bucket.probabilities;
            totals.squared_errors += bucket.squared_errors;
        }
        totals
    }
}

/// Summarises the buckets of one model, which must be sorted by name.
fn model_calibration(buckets: &[Bucket]) -> Calibration {
    let all = Totals::of(buckets);
    let by_name = buckets.chunk_by(|a, b| a.name == b.name);
    Calibration {
        model: buckets[0].model.clone(),
        names: by_name.map(|group| group[0].name.clone()).collect(),
        outcomes: all.outcomes,
        brier: all.squared_errors / all.outcomes as f64,
        bins: (0..10).filter_map(|tenth| bin(buckets, tenth)).collect(),
        thresholds: (0..=100)
            .map(|hundredths| what_if(buckets, &all, hundredths))
            .collect(),
    }
}

/// Returns the bin for one tenth of the range of probabilities, or `None` if it is empty. A
/// probability of exactly 1 belongs to the last bin.
fn bin(buckets: &[Bucket], tenth: i32) -> Option<CalibrationBin> {
    let inside = buckets
        .iter()
        .filter(|bucket| bucket.hundredths.min(99) / 10 == tenth);
    let totals = Totals::of(inside);
    if totals.outcomes == 0 {
        return None;
    }

    let count = totals.outcomes as f64;
    Some(CalibrationBin {
        outcomes: totals.outcomes,
        probability: totals.probabilities / count,
        observed: totals.came_true as f64 / count,
    })
}

/// Works out what a threshold of `hundredths / 100` would have done to the recorded decisions.
fn what_if(buckets: &[Bucket], all: &Totals, hundredths: i32) -> WhatIf {
    let passing = buckets
        .iter()
        .filter(|bucket| bucket.hundredths >= hundredths);
    let passed = Totals::of(passing);
    WhatIf {
        threshold: f64::from(hundredths) / 100.0,
        let_through: passed.outcomes,
        wrongly: passed.outcomes - passed.came_true,
        held_back: all.came_true - passed.came_true,
    }
}
