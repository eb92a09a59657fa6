//! Decisions as they are configured and recorded.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Decided, Entry, Risk, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct DecisionSettings {
    pub cheap_threshold: f64,
    pub destructive_threshold: f64,
    /// Whether the `search` tool's hits are reranked.
    pub rerank_search: bool,
    /// How many are then kept.
    pub search_hits: usize,
    /// Whether the decision model triages, in place of the route `classify`.
    pub triage: bool,
    /// What “simple” must reach.
    pub triage_threshold: f64,
    /// Whether it chooses the agent where the examples do not.
    pub dispatch: bool,
    pub dispatch_threshold: f64,
}

impl Default for DecisionSettings {
    fn default() -> Self {
        Self {
            cheap_threshold: 0.5,
            destructive_threshold: 0.85,
            rerank_search: false,
            search_hits: 2,
            triage: false,
            triage_threshold: 0.8,
            dispatch: false,
            dispatch_threshold: 0.5,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NamedDecision {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub question: String,
    /// Without any, the answers are yes and no.
    #[serde(default)]
    pub options: Vec<DecisionOption>,
    /// The answer that means “go ahead”, which makes it a gate.
    pub go_ahead: Option<String>,
    #[serde(default)]
    pub risk: Risk,
    /// In place of the risk's.
    pub threshold: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct DecisionOption {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

impl DecisionOption {
    /// From `name` or `name: description`. A colon without a space, as in `nas:22`, is part of the name.
    pub fn from_typed(line: &str) -> Self {
        let (name, description) = line
            .split_once(": ")
            .unwrap_or((line.trim_end().trim_end_matches(':'), ""));
        Self {
            name: name.trim().to_owned(),
            description: description.trim().to_owned(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Decision {
    #[serde(flatten)]
    pub about: Decided,
    /// Of the named decision, the wrapper, or Waypost's own use.
    pub name: String,
    /// Its opening. Like `instructions`, it is kept only for a login, or a key that stores content.
    pub state: Option<String>,
    pub at: DateTime<Utc>,
    pub answers: Vec<RecordedAnswer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RecordedAnswer {
    pub question: String,
    pub instructions: Option<String>,
    pub odds: Vec<OptionOdds>,
    /// The option that a threshold is held against: a gate's go-ahead, yes, or else the likeliest.
    pub subject: String,
    pub probability: f64,
    pub threshold: Option<f64>,
    pub verdict: Option<Verdict>,
    /// The option that turned out to be right.
    pub outcome: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct OptionOdds {
    pub option: String,
    pub probability: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Outcome {
    /// Needed if the decision had several.
    pub question: Option<String>,
    /// The right option: its name, true or false, or a level. Null takes an outcome back.
    pub outcome: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct DecisionStatus {
    /// Null while the route `decide` has no model to ask.
    pub entry: Option<Entry>,
    pub calibrated: bool,
    /// Of the last request, if that failed.
    pub error: Option<String>,
    pub failing_since: Option<DateTime<Utc>>,
    /// The version that last answered for this entry.
    pub version: Option<String>,
    pub version_since: Option<DateTime<Utc>>,
    /// The one that answered for it before that.
    pub previous_version: Option<String>,
}

/// One version's probabilities against the recorded outcomes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Calibration {
    pub model: String,
    /// The names of the decisions that have outcomes.
    pub names: Vec<String>,
    pub outcomes: i64,
    /// The mean squared error: 0 is perfect, and always saying 0.5 gives 0.25.
    pub brier: f64,
    /// The tenths of the range that have outcomes.
    pub bins: Vec<CalibrationBin>,
    /// One for each hundredth from 0 to 1.
    pub thresholds: Vec<WhatIf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct CalibrationBin {
    pub outcomes: i64,
    /// Their mean.
    pub probability: f64,
    /// The share that came true.
    pub observed: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct WhatIf {
    pub threshold: f64,
    pub let_through: i64,
    /// Of those.
    pub wrongly: i64,
    /// Right ones that fall short of it.
    pub held_back: i64,
}
