//! Reads and checks a caller's System One request.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use waypost_api::{NO, YES};
use waypost_core::error::{Error, Result};
use waypost_core::field::{self, excerpt};

use super::questions::{
    MAX_OPTIONS, Question, QuestionKind, Questions, require_text_like, text_of,
};

const MAX_QUESTIONS: usize = 2000;
const MAX_LEVELS: usize = 10;
const MAX_NAME_CHARS: usize = 256;
/// An error quotes at most this much of a name.
const QUOTED_NAME_CHARS: usize = 64;

/// A JSON object that keeps the order of its fields and the bytes of their values.
type RawObject = IndexMap<String, Box<RawValue>>;
/// The name and the description of each option.
type Options = Vec<(String, Value)>;

/// A caller's request, once it has been checked.
pub struct ParsedRequest {
    pub questions: Questions,
    /// The model that the request names.
    pub model: Option<String>,
}

impl Questions {
    pub fn parse(body: &[u8]) -> Result<ParsedRequest> {
        let parsed = field::json_object("The body", body)?;
        let mut fields: RawObject =
            serde_json::from_slice(field::without_bom(body)).map_err(Error::internal)?;
        require_known_fields("", &fields, &["model", "state", "questions"])?;
        require_text_like("state", parsed.get("state").unwrap_or(&Value::Null))?;

        let Some(questions) = read_field::<RawObject>("", &fields, "questions")? else {
            return Err(field::missing("questions"));
        };
        if !(1..=MAX_QUESTIONS).contains(&questions.len()) {
            let message = format!("Ask 1 to {MAX_QUESTIONS} questions.");
            return Err(Error::invalid("questions", message));
        }
        let all = questions
            .keys()
            .map(|name| read_question(&questions, name))
            .collect::<Result<_>>()?;

        let model = read_field("", &fields, "model")?;
        let Some(state) = fields.swap_remove("state") else {
            return Err(field::missing("state"));
        };
        Ok(ParsedRequest {
            questions: Self { state, all },
            model,
        })
    }
}

fn read_question(questions: &RawObject, name: &str) -> Result<Question> {
    let path = format!("questions.{}", excerpt(name, QUOTED_NAME_CHARS));
    require_name(&path, name)?;
    let Some(fields) = read_field::<RawObject>("questions", questions, name)? else {
        return Err(field::missing(&path));
    };
    require_known_fields(&path, &fields, &["type", "instructions", "criteria"])?;

    let instructions: Value = read_field(&path, &fields, "instructions")?.unwrap_or_default();
    let kind = match read_field::<String>(&path, &fields, "type")?.as_deref() {
        Some("noul" | "boolean") => QuestionKind::Noul,
        Some("choice") => QuestionKind::Choice,
        Some("score") => QuestionKind::Score,
        _ => return Err(invalid(&path, "type", "must be noul, choice or score")),
    };
    let options = match kind {
        QuestionKind::Noul => read_noul_options(&path, &fields)?,
        QuestionKind::Choice => read_choice_options(&path, &fields)?,
        QuestionKind::Score => read_score_levels(&path, &fields)?,
    };

    let question = Question {
        name: name.to_owned(),
        kind,
        instructions,
        candidate: None,
        options,
    };
    check_texts(&path, &question)?;
    Ok(question)
}

fn read_noul_options(path: &str, fields: &RawObject) -> Result<Options> {
    let mut criteria: IndexMap<String, Value> =
        read_field(path, fields, "criteria")?.unwrap_or_default();
    let if_true = criteria.swap_remove("true").unwrap_or_default();
    let if_false = criteria.swap_remove("false").unwrap_or_default();
    if !criteria.is_empty() {
        let problem = "of a noul can describe only “true” and “false”";
        return Err(invalid(path, "criteria", problem));
    }
    Ok(vec![(YES.to_owned(), if_true), (NO.to_owned(), if_false)])
}

fn read_choice_options(path: &str, fields: &RawObject) -> Result<Options> {
    let criteria: IndexMap<String, Value> =
        read_field(path, fields, "criteria")?.unwrap_or_default();
    if !(1..=MAX_OPTIONS).contains(&criteria.len()) {
        let problem = format!("of a choice must name 1 to {MAX_OPTIONS} options");
        return Err(invalid(path, "criteria", &problem));
    }
    Ok(criteria.into_iter().collect())
}

/// Each level is named by its number, counted from 0.
fn read_score_levels(path: &str, fields: &RawObject) -> Result<Options> {
    let criteria: Vec<Value> = read_field(path, fields, "criteria")?.unwrap_or_default();
    if !(2..=MAX_LEVELS).contains(&criteria.len()) || criteria.iter().any(Value::is_null) {
        let problem = format!("of a score must describe 2 to {MAX_LEVELS} levels");
        return Err(invalid(path, "criteria", &problem));
    }
    let levels = criteria
        .into_iter()
        .enumerate()
        .map(|(level, description)| (level.to_string(), description));
    Ok(levels.collect())
}

/// Checks a question's instructions, and the names and descriptions of its options.
fn check_texts(path: &str, question: &Question) -> Result<()> {
    let is_blank = |text: &Value| text_of(text).trim().is_empty();
    if question.kind == QuestionKind::Noul
        && is_blank(&question.instructions)
        && question.descriptions().all(is_blank)
    {
        let problem = "is missing, so nothing is asked";
        return Err(invalid(path, "instructions", problem));
    }

    let criteria_path = format!("{path}.criteria");
    for (name, _) in &question.options {
        require_name(&criteria_path, name)?;
    }
    for description in question.descriptions() {
        if !description.is_null() {
            require_text_like(&criteria_path, description)?;
        }
    }
    if !question.instructions.is_null() {
        require_text_like(&format!("{path}.instructions"), &question.instructions)?;
    }
    Ok(())
}

/// Returns `None` if the field is absent or null.
fn read_field<T: DeserializeOwned>(
    path: &str,
    object: &RawObject,
    name: &str,
) -> Result<Option<T>> {
    let Some(raw) = object.get(name) else {
        return Ok(None);
    };
    let path = format!("{path}.{}", excerpt(name, QUOTED_NAME_CHARS));
    field::deserialize(&path, &mut serde_json::Deserializer::from_str(raw.get()))
}

/// Some hosts take fields that let another model answer, so no field is passed on unread.
fn require_known_fields(path: &str, object: &RawObject, known: &[&str]) -> Result<()> {
    match object.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(field::unknown(&format!("{path}.{name}"))),
        None => Ok(()),
    }
}

fn require_name(path: &str, name: &str) -> Result<()> {
    let is_too_long = name.chars().nth(MAX_NAME_CHARS).is_some();
    if name.is_empty() || is_too_long || name.contains('\0') {
        let message =
            format!("A name in “{path}” must be 1 to {MAX_NAME_CHARS} characters of text.");
        return Err(Error::invalid(path, message));
    }
    Ok(())
}

/// `problem` completes a sentence that begins with the field's path.
fn invalid(path: &str, field: &str, problem: &str) -> Error {
    let field = format!("{path}.{field}");
    let message = format!("“{field}” {problem}.");
    Error::invalid(field, message)
}
