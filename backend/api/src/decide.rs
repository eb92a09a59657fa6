//! Asking the decision model: System One's answers, and the wrappers around them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::word::words;

/// The options of a question that has none of its own.
pub const YES: &str = "yes";
pub const NO: &str = "no";

words! {
    /// What is at stake, which sets the threshold.
    #[derive(Default)]
    Risk {
        /// Read-only, or cheap to undo.
        #[default]
        Cheap = "cheap",
        Destructive = "destructive",
    }
}

words! {
    Verdict {
        Proceed = "proceed",
        /// The choice is left to the caller's own model, or to a person.
        Escalate = "escalate",
    }
}

words! {
    /// The wrappers that ask one question, and hold its answer against a threshold.
    Wrapper {
        Choose = "choose",
        Triage = "triage",
        Gate = "gate",
    }
}

/// What every reply says of its decision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Decided {
    /// For recording its outcome.
    pub id: Uuid,
    pub run_id: Uuid,
    /// The version that answered.
    pub model: String,
    /// False for a chat model's logprobs.
    pub calibrated: bool,
    pub latency_ms: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Answers {
    #[serde(flatten)]
    pub about: Decided,
    pub answers: BTreeMap<String, Answer>,
    /// `input_tokens` and `output_tokens`, if the provider reported them.
    pub usage: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Answer {
    Noul {
        /// The probability of yes.
        noul: f64,
        calibrated: bool,
    },
    Choice {
        choice: String,
        /// Not the choice's probability.
        confidence: f64,
        probabilities: BTreeMap<String, f64>,
        calibrated: bool,
    },
    Score {
        score: f64,
        confidence: f64,
        legend: BTreeMap<String, Value>,
        probabilities: BTreeMap<String, f64>,
        calibrated: bool,
    },
}

/// One question for `choose`, `triage` or `gate`: a named decision, or one of the caller's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Case {
    /// What is judged: a text, an object or a list.
    pub state: Value,
    /// Without it or `question`, `gate` means `command` and `triage` means `triage`.
    pub name: Option<String>,
    pub question: Option<String>,
    /// A list of names, or an object of names with descriptions. Without any, the answers are yes and no.
    pub options: Option<Value>,
    /// For a gate: the answer that means “go ahead”.
    pub go_ahead: Option<Value>,
    /// Left out, a gate is destructive and a choice is cheap.
    pub risk: Option<Risk>,
    /// In place of the risk's.
    pub threshold: Option<f64>,
    /// Whether the state holds text from outside. What is destructive then always escalates.
    #[serde(default)]
    pub untrusted: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ruling {
    #[serde(flatten)]
    pub about: Decided,
    pub verdict: Verdict,
    /// The likeliest answer.
    pub choice: String,
    pub go_ahead: Option<String>,
    /// Of `go_ahead`, or else of `choice`.
    pub probability: f64,
    pub threshold: f64,
    pub probabilities: BTreeMap<String, f64>,
    /// For a person to read.
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Candidates {
    pub query: String,
    /// Texts or objects.
    pub candidates: Vec<Value>,
    /// How many to return; 2 if left out.
    pub top: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ranking {
    #[serde(flatten)]
    pub about: Decided,
    /// The best first.
    pub items: Vec<Ranked>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ranked {
    /// Its place among the candidates, from 0.
    pub index: usize,
    pub candidate: Value,
    pub probability: f64,
}

/// The body of a 503 for a decision. Make that one decision yourself; a later one may work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Undecided {
    pub error: String,
    pub retry: bool,
}
