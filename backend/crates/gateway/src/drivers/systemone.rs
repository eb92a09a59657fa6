//! System One: every question in one request. A reply that does not answer each of them fully is a fault.

use indexmap::IndexMap;
use reqwest::Client;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use waypost_api::{Driver, Model};
use waypost_core::field::excerpt;
use waypost_protocols::{Odds, Question, QuestionKind};

use super::{Cause, Fault, Report, Target, openai, wire};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    state: &'a RawValue,
    questions: IndexMap<&'a str, Asked<'a>>,
}

#[derive(Serialize)]
struct Asked<'a> {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Value::is_null")]
    instructions: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    criteria: Option<Criteria<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Criteria<'a> {
    Named(IndexMap<&'a str, &'a Value>),
    Levels(Vec<&'a Value>),
}

pub async fn ask(
    http: &Client,
    target: &Target<'_>,
    model: &Model,
    (state, questions): (&RawValue, &[Question]),
    report: &mut Report,
) -> Result<Vec<Odds>, Fault> {
    let body = Body {
        model: &model.id,
        state,
        questions: questions
            .iter()
            .map(|one| (&*one.name, asked(one)))
            .collect(),
    };
    let body = serde_json::to_vec(&body).map_err(|_| Fault::new(Cause::Unsupported))?;
    let reply = wire::send(
        openai::post(http, target, Driver::SystemOne.chat_path(), body),
        target,
    )
    .await?
    .json()
    .await?;
    openai::note(&reply, report);
    let billed = reply["provider_metadata"]["gateway"]["cost"].clone();
    report.cost = report.cost.or(openai::cost(&json!({"cost": billed})));
    if !reply["error"].is_null() {
        return Err(Fault::reported(&reply.to_string(), &target.keys));
    }
    let read = |question: &Question| {
        let unfit = |why| format!("The answer to “{}” {why}.", excerpt(&question.name, 64));
        odds(question, &reply["answers"][&question.name])
            .map_err(|why| Fault::own(Cause::Garbled, unfit(why)))
    };
    questions.iter().map(read).collect()
}

fn asked(question: &Question) -> Asked<'_> {
    let described = question.options.iter().map(|(_, about)| about);
    let (r#type, criteria) = match question.kind {
        QuestionKind::Noul => {
            let given: IndexMap<_, _> = ["true", "false"]
                .into_iter()
                .zip(described)
                .filter(|(_, about)| !about.is_null())
                .collect();
            (
                "noul",
                (!given.is_empty()).then_some(Criteria::Named(given)),
            )
        }
        QuestionKind::Choice => (
            "choice",
            Some(Criteria::Named(
                question
                    .options
                    .iter()
                    .map(|(name, about)| (&**name, about))
                    .collect(),
            )),
        ),
        QuestionKind::Score => ("score", Some(Criteria::Levels(described.collect()))),
    };
    let instructions = match &question.candidate {
        Some(candidate) => json!({"ask": question.instructions, "candidate": candidate}),
        None => question.instructions.clone(),
    };
    Asked {
        r#type,
        instructions,
        criteria,
    }
}

/// An error ends the sentence “The answer …”.
fn odds(question: &Question, answer: &Value) -> Result<Odds, &'static str> {
    let share = |value: &Value| value.as_f64().filter(|share| (0.0..=1.0).contains(share));
    let place = |name: &str| {
        question
            .options
            .iter()
            .position(|(option, _)| option == name)
    };
    let (mut choice, mut score) = (None, None);
    match (question.kind, answer["type"].as_str()) {
        (QuestionKind::Noul, Some("noul")) => {
            return share(&answer["noul"])
                .map(|yes| Odds::new([yes, 1.0 - yes]))
                .ok_or("has no probability from 0 to 1");
        }
        (QuestionKind::Choice, Some("choice")) => {
            choice = Some(
                answer["choice"]
                    .as_str()
                    .and_then(place)
                    .ok_or("is none of its options")?,
            );
        }
        (QuestionKind::Score, Some("score")) => {
            // Rounded probabilities can add up to a little more than the top level.
            let levels = 0.0..=question.options.len() as f64 - 0.9;
            score = Some(
                answer["score"]
                    .as_f64()
                    .filter(|score| levels.contains(score))
                    .ok_or("has no score among its levels")?,
            );
        }
        (_, Some("refusal")) => return Err("is a refusal"),
        _ if answer.is_null() => return Err("is missing"),
        _ => return Err("is of another type than the question"),
    }
    let mut probabilities = vec![0.0; question.options.len()];
    for (option, probability) in answer["probabilities"]
        .as_object()
        .ok_or("has no probabilities")?
    {
        probabilities[place(option).ok_or("has an option that was not asked")?] =
            share(probability).ok_or("has a probability outside 0 to 1")?;
    }
    // Each may be rounded to two decimals.
    if (probabilities.iter().sum::<f64>() - 1.0).abs()
        > (0.04 + 0.005 * probabilities.len() as f64).min(0.9)
    {
        return Err("has probabilities that do not add up to 1");
    }
    if choice.is_some_and(|chosen| {
        probabilities
            .iter()
            .any(|other| *other > probabilities[chosen])
    }) {
        return Err("is not its likeliest option");
    }
    Ok(Odds {
        choice,
        score,
        confidence: share(&answer["confidence"]),
        ..Odds::new(probabilities)
    })
}
