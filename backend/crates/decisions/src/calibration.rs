//! Each version's probabilities against the recorded outcomes.

use uuid::Uuid;
use waypost_api::{Calibration, CalibrationBin, WhatIf};
use waypost_core::error::Result;

use super::Decisions;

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

impl Decisions {
    /// `owner` narrows it to one person's, and `name` to one kind of decision.
    pub async fn calibration(
        &self,
        owner: Option<Uuid>,
        name: Option<&str>,
    ) -> Result<Vec<Calibration>> {
        let buckets = sqlx::query_as!(
            Bucket,
            r#"SELECT model, name, floor(probability * 100 + 1e-6)::int AS "hundredths!", count(*) AS "outcomes!",
                      count(*) FILTER (WHERE outcome = subject) AS "came_true!", sum(probability) AS "probabilities!",
                      sum((probability - (outcome = subject)::int) ^ 2) AS "squared_errors!"
               FROM decision_answers JOIN decisions ON id = decision_id
               WHERE outcome IS NOT NULL AND ($1::uuid IS NULL OR owner_id = $1) AND ($2::text IS NULL OR name = $2)
               GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2"#,
            owner,
            name
        );
        Ok(buckets
            .fetch_all(&self.pool)
            .await?
            .chunk_by(|a, b| a.model == b.model)
            .map(of_model)
            .collect())
    }
}

fn of_model(buckets: &[Bucket]) -> Calibration {
    let bin = |tenth| {
        let inside = buckets
            .iter()
            .filter(|bucket| bucket.hundredths.min(99) / 10 == tenth);
        let (outcomes, came_true) = counts(inside.clone());
        let (probabilities, count) = (
            inside.map(|bucket| bucket.probabilities).sum::<f64>(),
            outcomes as f64,
        );
        (outcomes > 0).then(|| CalibrationBin {
            outcomes,
            probability: probabilities / count,
            observed: came_true as f64 / count,
        })
    };
    let (outcomes, all_true) = counts(buckets.iter());
    let what_if = |hundredths| {
        let (let_through, came_true) = counts(
            buckets
                .iter()
                .filter(|bucket| bucket.hundredths >= hundredths),
        );
        WhatIf {
            threshold: f64::from(hundredths) / 100.0,
            let_through,
            wrongly: let_through - came_true,
            held_back: all_true - came_true,
        }
    };
    Calibration {
        model: buckets[0].model.clone(),
        names: buckets
            .chunk_by(|a, b| a.name == b.name)
            .map(|same| same[0].name.clone())
            .collect(),
        outcomes,
        brier: buckets
            .iter()
            .map(|bucket| bucket.squared_errors)
            .sum::<f64>()
            / outcomes as f64,
        bins: (0..10).filter_map(bin).collect(),
        thresholds: (0..=100).map(what_if).collect(),
    }
}

/// How many outcomes there are, and how many came true.
fn counts<'a>(buckets: impl Iterator<Item = &'a Bucket>) -> (i64, i64) {
    buckets.fold((0, 0), |(all, came_true), bucket| {
        (all + bucket.outcomes, came_true + bucket.came_true)
    })
}
