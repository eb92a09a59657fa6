//! Holds one question's probabilities, whichever kind of model gave them, and writes them as System
//! One's answer.

use waypost_api::Answer;

use super::questions::{Question, QuestionKind};

#[derive(Debug, Clone, PartialEq)]
pub struct Odds {
    /// The probabilities are in the order of the question's options.
    pub probabilities: Vec<f64>,
    /// This and the next two fields are the provider's own figures, where it gave them.
    pub choice: Option<usize>,
    pub score: Option<f64>,
    pub confidence: Option<f64>,
}

impl Odds {
    /// Rounds the probabilities, so that 1 − 0.15 reaches a threshold of 0.85.
    pub fn new(probabilities: impl IntoIterator<Item = f64>) -> Self {
        Self {
            probabilities: probabilities.into_iter().map(round).collect(),
            choice: None,
            score: None,
            confidence: None,
        }
    }

    /// Returns the index of the likeliest option. Among equals, the provider's choice wins, and
    /// otherwise the first.
    pub fn likeliest(&self) -> usize {
        // `max_by` returns the last of equals, so the preferred indexes come last.
        let indexes = (0..self.probabilities.len()).rev().chain(self.choice);
        indexes
            .max_by(|a, b| self.probabilities[*a].total_cmp(&self.probabilities[*b]))
            .unwrap_or(0)
    }

    /// Writes the answer for a caller. A figure that the provider left out is worked out as System
    /// One does it.
    pub fn answer(&self, question: &Question, calibrated: bool) -> Answer {
        let names = question.options.iter().map(|(name, _)| name.clone());
        let by_name = names.zip(self.probabilities.iter().copied());
        match question.kind {
            QuestionKind::Noul => Answer::Noul {
                noul: self.probabilities[0],
                calibrated,
            },
            QuestionKind::Choice => {
                let chosen = self.choice.unwrap_or_else(|| self.likeliest());
                let (name, _) = &question.options[chosen];
                Answer::Choice {
                    choice: name.clone(),
                    confidence: self.confidence_or(self.choice_confidence()),
                    probabilities: by_name.collect(),
                    calibrated,
                }
            }
            QuestionKind::Score => Answer::Score {
                score: self.score.unwrap_or(round(self.mean(|level| level))),
                confidence: self.confidence_or(self.score_confidence()),
                legend: question.options.iter().cloned().collect(),
                probabilities: by_name.collect(),
                calibrated,
            },
        }
    }

    fn confidence_or(&self, computed: f64) -> f64 {
        match self.confidence {
            Some(confidence) => confidence,
            None if self.probabilities.len() == 1 => 1.0,
            None => round(computed.max(0.0)),
        }
    }

    /// Measures the likeliest option on a scale from a blind guess, at 0, to certainty, at 1.
    fn choice_confidence(&self) -> f64 {
        let count = self.probabilities.len() as f64;
        let highest = self.probabilities[self.likeliest()];
        (highest * count - 1.0) / (count - 1.0)
    }

    /// Compares the spread around the likeliest level with the spread of a blind guess around the
    /// middle level.
    fn score_confidence(&self) -> f64 {
        let count = self.probabilities.len() as f64;
        let likeliest = self.likeliest() as f64;
        let spread = self.mean(|level| (level - likeliest).abs());

        let middle = (count - 1.0) / 2.0;
        let blind_distances: f64 = (0..self.probabilities.len())
            .map(|level| (level as f64 - middle).abs())
            .sum();
        1.0 - spread * count / blind_distances
    }

    /// Returns the mean of a function of the level, weighted by the probabilities.
    fn mean(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.probabilities
            .iter()
            .enumerate()
            .map(|(level, probability)| probability * function(level as f64))
            .sum()
    }
}

/// Rounds to nine decimal places.
fn round(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::system_one::Questions;

    #[test]
    fn what_a_provider_leaves_out_is_worked_out_as_system_one_does() {
        let request = json!({
            "state": "",
            "questions": {
                "a": {"type": "choice", "criteria": {"ops": null, "web": null}},
                "b": {"type": "score", "criteria": ["low", "mid", "high"]},
            },
        });
        let parsed = Questions::parse(request.to_string().as_bytes()).unwrap();
        let questions = parsed.questions;

        let choice = json!(Odds::new([0.9, 0.1]).answer(&questions.all[0], true));
        assert_eq!(choice["choice"], "ops");
        assert_eq!(choice["confidence"], 0.8);

        let score = json!(Odds::new([0.1, 0.2, 0.7]).answer(&questions.all[1], true));
        assert_eq!(score["score"], 1.6);
        assert_eq!(score["confidence"], 0.4);
        assert_eq!(score["legend"]["2"], "high");
    }
}
