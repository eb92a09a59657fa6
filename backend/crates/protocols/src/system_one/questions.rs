//! Defines a state and the questions about it. The state's bytes and the options' order are kept,
//! since a model's probabilities can depend on them.

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use waypost_api::{NO, YES};
use waypost_core::error::{Error, Result};
use waypost_core::field;

/// A choice has at most this many options.
pub const MAX_OPTIONS: usize = 255;

pub struct Questions {
    pub state: Box<RawValue>,
    pub all: Vec<Question>,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub name: String,
    pub kind: QuestionKind,
    /// The instructions are null if there are none.
    pub instructions: Value,
    /// The candidate is outside text that only this question is about.
    pub candidate: Option<Value>,
    /// Each option has a name and a description, which may be null. The options of a noul are yes
    /// and no, and those of a score are its levels.
    pub options: Vec<(String, Value)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QuestionKind {
    /// This is System One's word for a yes-or-no question.
    Noul,
    Choice,
    Score,
}

impl Questions {
    pub fn new(state: &Value, all: Vec<Question>) -> Result<Self> {
        require_text_like("state", state)?;
        let state = to_raw_value(state).map_err(Error::internal)?;
        Ok(Self { state, all })
    }

    /// Returns the state as text for a chat model or a person. A state that is not a string is
    /// given as JSON.
    pub fn state_text(&self) -> String {
        let json = self.state.get();
        serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
    }
}

impl Question {
    /// Makes a yes-or-no question.
    pub fn noul(name: &str, instructions: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind: QuestionKind::Noul,
            instructions: instructions.into(),
            candidate: None,
            options: vec![(YES.to_owned(), Value::Null), (NO.to_owned(), Value::Null)],
        }
    }

    /// Makes a choice among options, each of which has a name and a description that may be empty.
    pub fn choice(
        name: &str,
        instructions: &str,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let options = options.into_iter().map(|(name, description)| {
            if description.is_empty() {
                (name, Value::Null)
            } else {
                (name, Value::String(description))
            }
        });
        Self {
            name: name.to_owned(),
            kind: QuestionKind::Choice,
            instructions: instructions.into(),
            candidate: None,
            options: options.collect(),
        }
    }

    /// Returns the size of the instructions, the candidate and the options' descriptions.
    pub fn text_bytes(&self) -> usize {
        self.descriptions()
            .chain([&self.instructions])
            .chain(&self.candidate)
            .map(|text| text_of(text).len())
            .sum()
    }

    pub(super) fn descriptions(&self) -> impl Iterator<Item = &Value> {
        self.options.iter().map(|(_, description)| description)
    }
}

/// Returns a string as it is, null as an empty text, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(super) fn require_text_like(path: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(_) | Value::Object(_) | Value::Array(_) => Ok(()),
        Value::Null => Err(field::missing(path)),
        Value::Bool(_) | Value::Number(_) => {
            let message = format!("“{path}” takes a text, an object or a list.");
            Err(Error::invalid(path, message))
        }
    }
}
