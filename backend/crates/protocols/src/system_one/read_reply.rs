//! Reads a System One reply. A reply that does not answer every question fully is an error.

use serde_json::{Value, json};
use waypost_core::field::excerpt;

use super::odds::Odds;
use super::questions::{Question, QuestionKind};
use crate::cause::ReplyError;
use crate::neutral::Metadata;
use crate::openai_usage;

// A provider may round each probability to two decimals, so their sum may miss 1 by a base amount
// and by a little more for each option.
const BASE_TOLERANCE: f64 = 0.04;
const TOLERANCE_PER_OPTION: f64 = 0.005;
const MAX_TOLERANCE: f64 = 0.9;

/// A problem completes the sentence “The answer to this question …”.
type Problem = &'static str;

/// Returns the odds for each question, in their order.
pub fn read_reply(
    reply: &Value,
    questions: &[Question],
    metadata: &mut Metadata,
) -> Result<Vec<Odds>, ReplyError> {
    openai_usage::record(reply, metadata);
    if metadata.cost.is_none() {
        // A gateway in front of the model reports the cost in a place of its own.
        let cost = &reply["provider_metadata"]["gateway"]["cost"];
        metadata.cost = openai_usage::read_cost(&json!({"cost": cost}));
    }
    if !reply["error"].is_null() {
        return Err(ReplyError::Reported(reply.to_string()));
    }

    let mut all_odds = Vec::new();
    for question in questions {
        let answer = &reply["answers"][&question.name];
        let odds = read_answer(question, answer).map_err(|problem| {
            let name = excerpt(&question.name, 64);
            ReplyError::Invalid(format!("The answer to “{name}” {problem}."))
        })?;
        all_odds.push(odds);
    }
    Ok(all_odds)
}

fn read_answer(question: &Question, answer: &Value) -> Result<Odds, Problem> {
    match (question.kind, answer["type"].as_str()) {
        (QuestionKind::Noul, Some("noul")) => read_noul(answer),
        (QuestionKind::Choice, Some("choice")) => read_choice(question, answer),
        (QuestionKind::Score, Some("score")) => read_score(question, answer),
        (_, Some("refusal")) => Err("is a refusal"),
        _ if answer.is_null() => Err("is missing"),
        _ => Err("is of another type than the question"),
    }
}

fn read_noul(answer: &Value) -> Result<Odds, Problem> {
    let yes = read_probability(&answer["noul"]).ok_or("has no probability from 0 to 1")?;
    Ok(Odds::new([yes, 1.0 - yes]))
}

fn read_choice(question: &Question, answer: &Value) -> Result<Odds, Problem> {
    let chosen = answer["choice"]
        .as_str()
        .and_then(|name| option_index(question, name))
        .ok_or("is none of its options")?;
    let probabilities = read_probabilities(question, answer)?;
    let chosen_probability = probabilities[chosen];
    if probabilities
        .iter()
        .any(|other| *other > chosen_probability)
    {
        return Err("is not its likeliest option");
    }
    Ok(Odds {
        choice: Some(chosen),
        confidence: read_probability(&answer["confidence"]),
        ..Odds::new(probabilities)
    })
}

fn read_score(question: &Question, answer: &Value) -> Result<Odds, Problem> {
    // The top level is one less than the number of levels. Rounded probabilities can put the score
    // a little above it, so another 0.1 is allowed.
    let max_score = question.options.len() as f64 - 0.9;
    let score = match answer["score"].as_f64() {
        Some(score) if (0.0..=max_score).contains(&score) => score,
        _ => return Err("has no score among its levels"),
    };
    let probabilities = read_probabilities(question, answer)?;
    Ok(Odds {
        score: Some(score),
        confidence: read_probability(&answer["confidence"]),
        ..Odds::new(probabilities)
    })
}

/// Returns a probability for each option. An option that the answer leaves out gets 0.
fn read_probabilities(question: &Question, answer: &Value) -> Result<Vec<f64>, Problem> {
    let Some(by_name) = answer["probabilities"].as_object() else {
        return Err("has no probabilities");
    };
    let mut probabilities = vec![0.0; question.options.len()];
    for (name, value) in by_name {
        let probability = read_probability(value).ok_or("has a probability outside 0 to 1")?;
        let index = option_index(question, name).ok_or("has an option that was not asked")?;
        probabilities[index] = probability;
    }

    let total: f64 = probabilities.iter().sum();
    let tolerance = BASE_TOLERANCE + TOLERANCE_PER_OPTION * probabilities.len() as f64;
    if (total - 1.0).abs() > tolerance.min(MAX_TOLERANCE) {
        return Err("has probabilities that do not add up to 1");
    }
    Ok(probabilities)
}

fn read_probability(value: &Value) -> Option<f64> {
    value.as_f64().filter(|value| (0.0..=1.0).contains(value))
}

fn option_index(question: &Question, name: &str) -> Option<usize> {
    let mut options = question.options.iter();
    options.position(|(option, _)| option == name)
}
