//! Defines requests to the decision model, and their replies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::word::words;

/// `YES` and `NO` are the options of a question that has none of its own.
pub const YES: &str = "yes";
pub const NO: &str = "no";

words! {
    /// The stakes of a decision, which set its threshold. `cheap` is for actions that are read-only
    /// or easy to undo, and `destructive` is for the others.
    #[derive(Default)]
    Risk {
        #[default]
        Cheap = "cheap",
        Destructive = "destructive",
    }
}

words! {
    /// `proceed` means that the answer reached the threshold. `escalate` leaves the choice to your
    /// own model, or to a person.
    Verdict {
        Proceed = "proceed",
        Escalate = "escalate",
    }
}

words! {
    /// The endpoints that ask one question and compare the probability of its answer with a
    /// threshold.
    Wrapper {
        Choose = "choose",
        Triage = "triage",
        Gate = "gate",
    }
}

/// The fields that every reply from the decision model has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Decided {
    /// The decision's id. Use it to record the outcome later.
    pub id: Uuid,
    pub run_id: Uuid,
    /// The version of the model that answered.
    pub model: String,
    /// This is false if the probabilities come from a chat model's logprobs. Check those against
    /// outcomes before you trust a threshold.
    pub calibrated: bool,
    pub latency_ms: i64,
}

/// The decision model's reply to a request with any number of questions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Answers {
    #[serde(flatten)]
    pub about: Decided,
    /// The answer to each question, by the question's name.
    pub answers: BTreeMap<String, Answer>,
    /// The counts `input_tokens` and `output_tokens`, if the provider reported them.
    pub usage: BTreeMap<String, u32>,
}

/// The answer to one question. The type `noul` is for yes or no, `choice` is for one of several
/// options, and `score` is for a level on a scale.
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
        /// A measure of how far the choice stands out. It is not the choice's probability, which is
        /// in `probabilities`.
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

/// One question for `choose`, `triage` or `gate`. Give the `name` of a saved decision, or a
/// `question` of your own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Case {
    /// The thing to judge, as a text, an object or a list.
    pub state: Value,
    /// The name of a saved decision. If you give neither this nor `question`, `gate` uses `command`
    /// and `triage` uses `triage`.
    pub name: Option<String>,
    pub question: Option<String>,
    /// A list of names, or an object of names with descriptions. Without options, the answers are
    /// yes and no.
    pub options: Option<Value>,
    /// The answer that lets a gate proceed.
    pub go_ahead: Option<Value>,
    /// The default is `destructive` for a gate and `cheap` for a choice.
    pub risk: Option<Risk>,
    /// The probability that is needed to proceed. It overrides the threshold of the risk.
    pub threshold: Option<f64>,
    /// Set this if the state holds text from outside. A destructive decision then always escalates.
    #[serde(default)]
    pub untrusted: bool,
}

/// The reply of `choose`, `triage` or `gate`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ruling {
    #[serde(flatten)]
    pub about: Decided,
    pub verdict: Verdict,
    /// The likeliest answer.
    pub choice: String,
    /// The answer that lets the gate proceed. It is null for a choice.
    pub go_ahead: Option<String>,
    /// The probability of `go_ahead` if there is one, and otherwise of `choice`.
    pub probability: f64,
    pub threshold: f64,
    pub probabilities: BTreeMap<String, f64>,
    /// A sentence that explains the verdict to a person.
    pub reason: String,
}

/// A request to rank candidates by how well they fit a query.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Candidates {
    pub query: String,
    /// The texts or objects to rank.
    pub candidates: Vec<Value>,
    /// The number of candidates to return. The default is 2.
    pub top: Option<usize>,
}

/// The reply of `rerank`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ranking {
    #[serde(flatten)]
    pub about: Decided,
    /// The candidates that fit best, with the best one first.
    pub items: Vec<Ranked>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Ranked {
    /// The candidate's position in the request, counted from 0.
    pub index: usize,
    pub candidate: Value,
    pub probability: f64,
}

/// The body of a 503 reply to a decision. Make that one decision yourself. A later request may
/// work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Undecided {
    pub error: String,
    pub retry: bool,
}
