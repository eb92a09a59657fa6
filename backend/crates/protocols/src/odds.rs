//! One question's answer: a probability for each option, whichever kind of model gave it.

use waypost_api::Answer;

use super::{Question, QuestionKind};

#[derive(Debug, Clone, PartialEq)]
pub struct Odds {
    /// In the order of the question's options.
    pub probabilities: Vec<f64>,
    /// The provider's own figures, where it gave them.
    pub choice: Option<usize>,
    pub score: Option<f64>,
    pub confidence: Option<f64>,
}

impl Odds {
    /// Rounded, so that 1 − 0.15 reaches a threshold of 0.85.
    pub fn new(probabilities: impl IntoIterator<Item = f64>) -> Self {
        Self {
            probabilities: probabilities.into_iter().map(rounded).collect(),
            choice: None,
            score: None,
            confidence: None,
        }
    }

    /// Of equals, the provider's choice or else the first.
    pub fn likeliest(&self) -> usize {
        let places = (0..self.probabilities.len()).rev().chain(self.choice);
        places
            .max_by(|a, b| self.probabilities[*a].total_cmp(&self.probabilities[*b]))
            .unwrap_or(0)
    }

    pub fn answer(&self, question: &Question, calibrated: bool) -> Answer {
        let names = question.options.iter().map(|(name, _)| name.clone());
        let (probabilities, top) = (
            names.zip(self.probabilities.iter().copied()).collect(),
            self.likeliest(),
        );
        let count = self.probabilities.len() as f64;
        let mean = |of: &dyn Fn(f64) -> f64| {
            (0..)
                .zip(&self.probabilities)
                .map(|(level, p)| p * of(f64::from(level)))
                .sum::<f64>()
        };
        let confidence = |own: f64| {
            self.confidence.unwrap_or(if count == 1.0 {
                1.0
            } else {
                rounded(own.max(0.0))
            })
        };
        match question.kind {
            QuestionKind::Noul => Answer::Noul {
                noul: self.probabilities[0],
                calibrated,
            },
            QuestionKind::Choice => Answer::Choice {
                choice: question.options[self.choice.unwrap_or(top)].0.clone(),
                confidence: confidence((self.probabilities[top] * count - 1.0) / (count - 1.0)),
                probabilities,
                calibrated,
            },
            QuestionKind::Score => {
                let blind = (0..self.probabilities.len())
                    .map(|level| (level as f64 - (count - 1.0) / 2.0).abs());
                Answer::Score {
                    score: self.score.unwrap_or(rounded(mean(&|level| level))),
                    confidence: confidence(
                        1.0 - mean(&|level| (level - top as f64).abs()) * count
                            / blind.sum::<f64>(),
                    ),
                    legend: question.options.iter().cloned().collect(),
                    probabilities,
                    calibrated,
                }
            }
        }
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Questions;

    #[test]
    fn what_a_provider_leaves_out_is_worked_out_as_system_one_does() {
        let questions = json!({
            "a": {"type": "choice", "criteria": {"ops": null, "web": null}},
            "b": {"type": "score", "criteria": ["low", "mid", "high"]},
        });
        let (asked, _) = Questions::parse(
            json!({"state": "", "questions": questions})
                .to_string()
                .as_bytes(),
        )
        .unwrap();
        let choice = json!(Odds::new([0.9, 0.1]).answer(&asked.all[0], true));
        assert_eq!(
            (&choice["choice"], &choice["confidence"]),
            (&json!("ops"), &json!(0.8))
        );
        let score = json!(Odds::new([0.1, 0.2, 0.7]).answer(&asked.all[1], true));
        assert_eq!(
            [&score["score"], &score["confidence"], &score["legend"]["2"]],
            [&json!(1.6), &json!(0.4), &json!("high")]
        );
    }
}
