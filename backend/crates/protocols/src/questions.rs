//! System One's request: a state, and typed questions about it. The state's bytes and the options' order are kept,
//! since a model's probabilities can depend on them.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use waypost_api::{NO, YES};
use waypost_core::error::{Error, Result};
use waypost_core::field::{self, excerpt};

const MAX_QUESTIONS: usize = 2000;
pub const MAX_OPTIONS: usize = 255;
const MAX_LEVELS: usize = 10;
const MAX_NAME_CHARS: usize = 256;

type Object = IndexMap<String, Box<RawValue>>;

pub struct Questions {
    pub state: Box<RawValue>,
    pub all: Vec<Question>,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub name: String,
    pub kind: QuestionKind,
    /// Null if there are none.
    pub instructions: Value,
    /// Outside text that this one question is about.
    pub candidate: Option<Value>,
    /// Each with its description, or null. Those of a noul are yes and no, and those of a score its levels.
    pub options: Vec<(String, Value)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QuestionKind {
    Noul,
    Choice,
    Score,
}

impl Questions {
    pub fn new(state: &Value, all: Vec<Question>) -> Result<Self> {
        require_text_like("state", state)?;
        Ok(Self {
            state: to_raw_value(state).map_err(Error::internal)?,
            all,
        })
    }

    /// With the model that it names.
    pub fn parse(body: &[u8]) -> Result<(Self, Option<String>)> {
        let checked = field::json_object("The body", body)?;
        let mut fields: Object =
            serde_json::from_slice(field::without_bom(body)).map_err(Error::internal)?;
        require_known("", &fields, &["model", "state", "questions"])?;
        require_text_like("state", checked.get("state").unwrap_or(&Value::Null))?;
        let given: Object =
            member("", &fields, "questions")?.ok_or_else(|| field::missing("questions"))?;
        if !(1..=MAX_QUESTIONS).contains(&given.len()) {
            return Err(Error::invalid(
                "questions",
                format!("Ask 1 to {MAX_QUESTIONS} questions."),
            ));
        }
        let all = given
            .keys()
            .map(|name| Question::parse(name, &given))
            .collect::<Result<_>>()?;
        let model = member("", &fields, "model")?;
        Ok((
            Self {
                state: fields
                    .swap_remove("state")
                    .ok_or_else(|| field::missing("state"))?,
                all,
            },
            model,
        ))
    }

    /// For a chat model or a person.
    pub fn state_text(&self) -> String {
        serde_json::from_str(self.state.get()).unwrap_or_else(|_| self.state.get().to_owned())
    }
}

impl Question {
    pub fn noul(name: &str, instructions: &str) -> Self {
        let options = [YES, NO]
            .map(|option| (option.to_owned(), Value::Null))
            .into();
        Self {
            name: name.to_owned(),
            kind: QuestionKind::Noul,
            instructions: instructions.into(),
            candidate: None,
            options,
        }
    }

    pub fn choice(
        name: &str,
        instructions: &str,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let described = |(name, about): (_, String)| {
            (name, json!(Some(about).filter(|about| !about.is_empty())))
        };
        Self {
            kind: QuestionKind::Choice,
            options: options.into_iter().map(described).collect(),
            ..Self::noul(name, instructions)
        }
    }

    pub fn text_bytes(&self) -> usize {
        let described = self
            .options
            .iter()
            .map(|(_, about)| about)
            .chain([&self.instructions])
            .chain(&self.candidate);
        described.map(|text| text_of(text).len()).sum()
    }

    fn parse(name: &str, among: &Object) -> Result<Self> {
        let path = format!("questions.{}", excerpt(name, 64));
        require_name(&path, name)?;
        let fields: Object =
            member("questions", among, name)?.ok_or_else(|| field::missing(&path))?;
        require_known(&path, &fields, &["type", "instructions", "criteria"])?;
        let invalid = |part: &str, what: &str| {
            Error::invalid(format!("{path}.{part}"), format!("“{path}.{part}” {what}."))
        };
        let instructions = member(&path, &fields, "instructions")?.unwrap_or_default();
        let (kind, options): (_, Vec<(String, Value)>) =
            match member::<String>(&path, &fields, "type")?.as_deref() {
                Some("noul" | "boolean") => {
                    let mut given: IndexMap<String, Value> =
                        member(&path, &fields, "criteria")?.unwrap_or_default();
                    let options = [(YES, "true"), (NO, "false")];
                    let options = options.map(|(option, key)| {
                        (
                            option.to_owned(),
                            given.swap_remove(key).unwrap_or_default(),
                        )
                    });
                    if !given.is_empty() {
                        return Err(invalid(
                            "criteria",
                            "of a noul can describe only “true” and “false”",
                        ));
                    } else if options
                        .iter()
                        .map(|(_, about)| about)
                        .chain([&instructions])
                        .all(is_blank)
                    {
                        return Err(invalid("instructions", "is missing, so nothing is asked"));
                    }
                    (QuestionKind::Noul, options.into())
                }
                Some("choice") => {
                    let given: IndexMap<_, _> =
                        member(&path, &fields, "criteria")?.unwrap_or_default();
                    if !(1..=MAX_OPTIONS).contains(&given.len()) {
                        return Err(invalid(
                            "criteria",
                            &format!("of a choice must name 1 to {MAX_OPTIONS} options"),
                        ));
                    }
                    (QuestionKind::Choice, given.into_iter().collect())
                }
                Some("score") => {
                    let given: Vec<Value> = member(&path, &fields, "criteria")?.unwrap_or_default();
                    if !(2..=MAX_LEVELS).contains(&given.len()) || given.iter().any(Value::is_null)
                    {
                        return Err(invalid(
                            "criteria",
                            &format!("of a score must describe 2 to {MAX_LEVELS} levels"),
                        ));
                    }
                    (
                        QuestionKind::Score,
                        given
                            .into_iter()
                            .enumerate()
                            .map(|(level, about)| (level.to_string(), about))
                            .collect(),
                    )
                }
                _ => return Err(invalid("type", "must be noul, choice or score")),
            };
        let criteria = format!("{path}.criteria");
        options
            .iter()
            .try_for_each(|(option, _)| require_name(&criteria, option))?;
        let described = options.iter().map(|(_, about)| (criteria.clone(), about));
        for (path, text) in described
            .chain([(format!("{path}.instructions"), &instructions)])
            .filter(|(_, text)| !text.is_null())
        {
            require_text_like(&path, text)?;
        }
        Ok(Self {
            name: name.to_owned(),
            kind,
            instructions,
            candidate: None,
            options,
        })
    }
}

/// A text as it is, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// `None` if it is absent or null.
fn member<T: DeserializeOwned>(path: &str, object: &Object, name: &str) -> Result<Option<T>> {
    let Some(raw) = object.get(name) else {
        return Ok(None);
    };
    field::read(
        &format!("{path}.{}", excerpt(name, 64)),
        &mut serde_json::Deserializer::from_str(raw.get()),
    )
}

/// Some hosts take fields that let another model answer, so none is passed on unread.
fn require_known(path: &str, object: &Object, known: &[&str]) -> Result<()> {
    let Some(name) = object.keys().find(|name| !known.contains(&name.as_str())) else {
        return Ok(());
    };
    Err(field::unknown(&format!("{path}.{name}")))
}

fn require_name(path: &str, name: &str) -> Result<()> {
    if name.is_empty() || name.chars().nth(MAX_NAME_CHARS).is_some() || name.contains('\0') {
        return Err(Error::invalid(
            path,
            format!("A name in “{path}” must be 1 to {MAX_NAME_CHARS} characters of text."),
        ));
    }
    Ok(())
}

fn require_text_like(path: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(_) | Value::Object(_) | Value::Array(_) => Ok(()),
        Value::Null => Err(field::missing(path)),
        _ => Err(Error::invalid(
            path,
            format!("“{path}” takes a text, an object or a list."),
        )),
    }
}

fn is_blank(value: &Value) -> bool {
    text_of(value).trim().is_empty()
}
