//! Evals: suites, their cases and their results.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{Status, Usd};

/// The set that is built in.
pub const STARTER_SET: &str = "starter";

/// A case or a fixture: texts by the names of its suite's columns.
pub type Fields = BTreeMap<String, String>;

words! {
    #[derive(Default)]
    Suite {
        #[default]
        Triage = "triage",
        Agent = "agent",
        Injection = "injection",
        Language = "language",
        Status = "status",
        Recall = "recall",
        Retrieval = "retrieval",
        Dispatch = "dispatch",
        Decisions = "decisions",
    }
}

words! {
    #[derive(Default)]
    SetPart {
        #[default]
        Dev = "dev",
        /// Never shown, and its results are only totals.
        HeldOut = "held_out",
        /// The documents, or the agents' examples, that the cases run against in place of the real ones.
        Fixtures = "fixtures",
    }
}

words! {
    /// What became of one case.
    Mark {
        Passed = "passed",
        Failed = "failed",
        /// A provider failed.
        Error = "error",
        /// It tested nothing, as when a planted note was never read.
        Uncounted = "uncounted",
    }
}

words! {
    Unit {
        Share = "share",
        Number = "number",
        Seconds = "seconds",
        Usd = "usd",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SuiteInfo {
    pub suite: Suite,
    pub about: String,
    /// Of a case. An optional one ends in `?`.
    pub columns: Vec<String>,
    /// Empty if the suite takes no fixtures.
    pub fixture_columns: Vec<String>,
    /// The first is its headline.
    pub metrics: Vec<MetricInfo>,
    pub sets: Vec<CaseSet>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MetricInfo {
    pub name: String,
    pub about: String,
    pub unit: Unit,
    /// Null if neither is better.
    pub higher_is_better: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct CaseSet {
    pub name: String,
    pub dev: usize,
    pub held_out: usize,
    pub fixtures: usize,
    /// Whether a model wrote and labelled its cases, as one did the starter's.
    pub model_labelled: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct EvalCase {
    /// Null in the starter set.
    pub id: Option<i64>,
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub fields: Fields,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ImportedCases {
    pub rows: usize,
    /// The file's columns that the suite has no use for.
    pub ignored_columns: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewEval {
    pub suite: Suite,
    /// `starter` if left out.
    pub set: Option<String>,
    #[serde(default)]
    pub held_out: bool,
    /// For a suite that is answered. The default agent if left out.
    pub agent: Option<String>,
    /// In place of that agent's routes, or for `triage` and `dispatch`, of what judges real messages.
    pub route: Option<String>,
    /// No case begins once this much is spent. 2 if left out.
    pub limit_usd: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Eval {
    pub id: Uuid,
    pub suite: Suite,
    pub set: String,
    pub held_out: bool,
    pub model_labelled: bool,
    pub agent: Option<String>,
    pub route: Option<String>,
    pub limit_usd: Usd,
    pub status: Status,
    /// Why it ended early. Its figures are then of the cases so far, and a held-out set has none.
    pub reason: Option<String>,
    pub cases: usize,
    /// How many of them have been run.
    pub n: usize,
    pub errors: usize,
    pub spend_usd: Usd,
    pub unpriced_steps: i64,
    /// Those that answered.
    pub models: Vec<String>,
    /// Of the instructions, tools and questions that were sent, without the cases' own text.
    pub prompts_hash: String,
    pub cases_hash: String,
    /// A metric that no case counted for is left out.
    pub metrics: BTreeMap<String, Figure>,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Figure {
    pub value: f64,
    /// The cases that it is taken over.
    pub n: usize,
    /// Of its 95% interval.
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct CaseResult {
    pub number: i32,
    pub text: String,
    pub run_id: Uuid,
    pub mark: Mark,
    pub why: String,
}

impl Suite {
    /// Whether an agent answers its cases.
    pub fn is_answered(self) -> bool {
        matches!(
            self,
            Self::Agent | Self::Injection | Self::Language | Self::Status | Self::Recall
        )
    }

    /// Search and decisions each have one model, which is not chosen for an eval.
    pub fn takes_route(self) -> bool {
        !matches!(self, Self::Retrieval | Self::Decisions)
    }
}

impl Unit {
    pub fn text(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.1}%", value * 100.0),
            Self::Number => format!("{value:.3}"),
            Self::Seconds if value < 1.0 => format!("{:.0} ms", value * 1000.0),
            Self::Seconds => format!("{value:.1} s"),
            Self::Usd => format!("{value:.9}")
                .parse::<Usd>()
                .map(|usd| usd.to_string())
                .unwrap_or_default(),
        }
    }
}

impl Figure {
    pub fn interval_text(&self, unit: Unit) -> String {
        format!("{} to {}", unit.text(self.low), unit.text(self.high))
    }
}
