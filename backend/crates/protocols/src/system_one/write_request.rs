//! Writes a System One request, which has every question in it.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use waypost_api::Model;

use super::questions::{Question, QuestionKind};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    state: &'a RawValue,
    questions: IndexMap<&'a str, WireQuestion<'a>>,
}

#[derive(Serialize)]
struct WireQuestion<'a> {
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

pub fn write_request(
    model: &Model,
    state: &RawValue,
    questions: &[Question],
) -> serde_json::Result<Vec<u8>> {
    let questions = questions
        .iter()
        .map(|question| (question.name.as_str(), write_question(question)))
        .collect();
    serde_json::to_vec(&Body {
        model: &model.id,
        state,
        questions,
    })
}

fn write_question(question: &Question) -> WireQuestion<'_> {
    let r#type = match question.kind {
        QuestionKind::Noul => "noul",
        QuestionKind::Choice => "choice",
        QuestionKind::Score => "score",
    };
    let instructions = match &question.candidate {
        Some(candidate) => json!({"ask": question.instructions, "candidate": candidate}),
        None => question.instructions.clone(),
    };
    WireQuestion {
        r#type,
        instructions,
        criteria: write_criteria(question),
    }
}

/// Returns `None` for a noul that describes neither of its answers.
fn write_criteria(question: &Question) -> Option<Criteria<'_>> {
    match question.kind {
        QuestionKind::Noul => {
            let described: IndexMap<_, _> = ["true", "false"]
                .into_iter()
                .zip(question.descriptions())
                .filter(|(_, description)| !description.is_null())
                .collect();
            if described.is_empty() {
                return None;
            }
            Some(Criteria::Named(described))
        }
        QuestionKind::Choice => {
            let options = question.options.iter();
            let options = options.map(|(name, description)| (name.as_str(), description));
            Some(Criteria::Named(options.collect()))
        }
        QuestionKind::Score => Some(Criteria::Levels(question.descriptions().collect())),
    }
}
