//! `rerank`: one question for each candidate. A decision model is poor at picking an index out of a list.

use serde_json::Value;
use waypost_api::{Candidates, Purpose, Ranked, Ranking};
use waypost_core::error::{Error, Result};
use waypost_protocols::{Question, Questions, text_of};
use waypost_runs::EarlyEnd;
use waypost_store::auth::Caller;

use super::record::Record;
use super::{Decisions, Occasion, Ran, finish};

const QUESTION: &str = "Does the candidate hold what the query in the state is looking for?";
const TOP: usize = 2;
const MAX_CANDIDATES: usize = 1000;
/// A query and a candidate together stay under System One's 32,000 tokens, unless they are denser than any prose.
const MAX_TEXT_BYTES: usize = 48_000;
/// System One's, for a model that states none.
const CALL_TOKENS: usize = 64_000;
/// Cautious, since one call that is too long fails them all.
const BYTES_A_TOKEN: usize = 2;
const MAX_CALL_QUESTIONS: usize = 100;

impl Decisions {
    pub async fn rerank(&self, by: &Caller, given: Candidates) -> Result<Ran<Ranking>> {
        require_text("query", &given.query)?;
        if !(1..=MAX_CANDIDATES).contains(&given.candidates.len()) {
            return Err(Error::invalid(
                "candidates",
                format!("Give 1 to {MAX_CANDIDATES} candidates."),
            ));
        } else if given.top == Some(0) {
            return Err(Error::invalid("top", "“top” is 1 or more."));
        }
        for (at, candidate) in given.candidates.iter().enumerate() {
            require_text(&format!("candidates[{at}]"), &text_of(candidate))?;
        }
        let run = self.start(by).await?;
        let outcome = self
            .rank(
                Occasion {
                    run: &run,
                    by,
                    purpose: Purpose::Decision,
                    name: "rerank",
                },
                given,
            )
            .await;
        Ok(finish(run, outcome).await)
    }

    /// Within a run that is under way. Equals keep their order.
    pub async fn rank(
        &self,
        occasion: Occasion<'_>,
        Candidates {
            query,
            candidates,
            top,
        }: Candidates,
    ) -> Result<Ranking, EarlyEnd> {
        let question = |(at, one): (usize, &Value)| Question {
            candidate: Some(one.clone()),
            ..Question::noul(&at.to_string(), QUESTION)
        };
        let questions = Questions::new(
            &query.as_str().into(),
            candidates.iter().enumerate().map(question).collect(),
        )?;
        let stated = self
            .gateway
            .decider()
            .ok()
            .and_then(|decider| decider.model.context_tokens?.try_into().ok());
        let room = (stated.unwrap_or(CALL_TOKENS) * BYTES_A_TOKEN).saturating_sub(query.len());
        let sizes = candidates
            .iter()
            .map(|candidate| text_of(candidate).len() + 2 * QUESTION.len());
        let (about, answered) = self.put(occasion, &questions, calls(sizes, room)).await?;
        self.keep(occasion, &about, Record::new(&questions, &answered.odds))
            .await?;

        let items = candidates.into_iter().zip(&answered.odds).enumerate();
        let mut items: Vec<_> = items
            .map(|(index, (candidate, odds))| Ranked {
                index,
                candidate,
                probability: odds.probabilities[0],
            })
            .collect();
        items.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        items.truncate(top.unwrap_or(TOP));
        Ok(Ranking { about, items })
    }
}

fn require_text(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        return Err(Error::invalid(
            field,
            format!("“{field}” must hold some text, of at most {MAX_TEXT_BYTES} bytes."),
        ));
    }
    Ok(())
}

/// How many questions of these sizes go into each call.
fn calls(sizes: impl Iterator<Item = usize>, room: usize) -> Vec<usize> {
    let (mut calls, mut used) = (Vec::new(), 0);
    for size in sizes {
        match calls.last_mut() {
            Some(count) if *count < MAX_CALL_QUESTIONS && used + size <= room => {
                (*count, used) = (*count + 1, used + size)
            }
            _ => {
                calls.push(1);
                used = size;
            }
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_exceeds_one_call_is_split() {
        assert_eq!(calls([4, 6, 1, 30, 5, 5].into_iter(), 10), [2, 1, 1, 2]);
        assert_eq!(calls(std::iter::repeat_n(1, 201), 1000), [100, 100, 1]);
    }
}
