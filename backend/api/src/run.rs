//! Runs and their steps: the record that a receipt is read from.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{Citation, Dispatch, Parts, Reference, ToolCall, Usd, total_text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Run {
    pub id: Uuid,
    pub kind: RunKind,
    pub status: Status,
    pub chat_id: Option<Uuid>,
    pub agent: Option<String>,
    pub route: Option<String>,
    /// The name of the key that began it.
    pub key: Option<String>,
    /// Whether `runs/{id}/request` has the body of the call.
    pub has_request: bool,
    /// How its agent was chosen, if that was left to Waypost.
    pub dispatch: Option<Dispatch>,
    /// Null where there was no triage.
    pub tier: Option<Tier>,
    pub tier_reason: Option<String>,
    /// The one that the model was told to reply in, as ISO 639-1.
    pub language: Option<String>,
    /// The text of `output`.
    pub answer: String,
    pub output: Parts,
    pub error: Option<String>,
    /// The sum of the priced steps. Null when that is nothing and some step is unpriced.
    pub cost_usd: Option<Usd>,
    pub unpriced_steps: i64,
    pub steps: Vec<Step>,
    pub tool_calls: Vec<ToolCall>,
    /// What its tools showed the model.
    pub read: Vec<Reference>,
    /// Of an answer whose sources were checked.
    pub citations: Vec<Citation>,
    /// Those that were recalled for it, and have not been forgotten since.
    pub memories: Vec<Recalled>,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Recalled {
    pub id: Uuid,
    pub text: String,
}

/// One request to one provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Step {
    pub number: i32,
    pub purpose: Purpose,
    pub reason: Reason,
    /// Its entry's score when the order was decided, on a scored route.
    pub score: Option<f64>,
    /// The entries that were passed over on the way to it, and why.
    pub note: Option<String>,
    pub route: Option<String>,
    pub provider: String,
    pub model: String,
    pub status: Status,
    pub error: Option<String>,
    pub finish: Option<Finish>,
    /// Without the cached ones. Token counts are null when the provider reported none.
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub cache_read_tokens: Option<i64>,
    pub cache_write_tokens: Option<i64>,
    pub cost_usd: Option<Usd>,
    /// Whether the cost is the provider's own figure.
    pub cost_reported: bool,
    /// Whether a subscription covered it. Its cost is then 0.
    pub subscription: bool,
    pub latency_ms: Option<i64>,
    pub first_content_ms: Option<i64>,
}

words! {
    RunKind {
        Turn = "turn",
        Title = "title",
        Probe = "probe",
        Call = "call",
        Index = "index",
        Search = "search",
        Memory = "memory",
        Command = "command",
        Dispatch = "dispatch",
        Decision = "decision",
        Mission = "mission",
        Eval = "eval",
        /// A held-out case. Only its spend is kept, and it is never shown.
        HeldOut = "held_out",
    }
}

words! {
    /// Of a run or a step.
    Status {
        Running = "running",
        Done = "done",
        Failed = "failed",
        Stopped = "stopped",
        Interrupted = "interrupted",
    }
}

words! {
    Tier {
        Command = "command",
        Simple = "simple",
        Complex = "complex",
    }
}

words! {
    Purpose {
        Answer = "answer",
        Embedding = "embedding",
        Title = "title",
        Probe = "probe",
        Repair = "repair",
        Memory = "memory",
        Classify = "classify",
        Dispatch = "dispatch",
        Summary = "summary",
        Decision = "decision",
        Rerank = "rerank",
    }
}

impl Purpose {
    /// Whether its reply only serves the way to an answer, and is no part of the run's output.
    pub fn is_aside(self) -> bool {
        matches!(
            self,
            Self::Embedding
                | Self::Classify
                | Self::Dispatch
                | Self::Summary
                | Self::Decision
                | Self::Rerank
        )
    }
}

words! {
    /// Why a step went to its provider and model.
    Reason {
        WrittenOrder = "written_order",
        Score = "score",
        Sticky = "sticky",
        Trial = "trial",
        Failover = "failover",
        Retry = "retry",
        Named = "named",
        WithoutTemperature = "without_temperature",
    }
}

words! {
    /// Why the model ended its reply.
    Finish {
        Complete = "complete",
        Length = "length",
        ToolCalls = "tool_calls",
        Filtered = "filtered",
    }
}

/// Narrows the list of runs. Every condition that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RunFilter {
    pub status: Option<Status>,
    pub kind: Option<RunKind>,
    pub agent: Option<String>,
    pub route: Option<String>,
    pub provider: Option<String>,
    pub chat_id: Option<Uuid>,
    pub key_id: Option<Uuid>,
}

impl Finish {
    /// Why a reply that ended so is not whole.
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Self::Length => Some("The answer was cut off at the model's limit."),
            Self::Filtered => Some("The provider's content filter ended the answer."),
            _ => None,
        }
    }
}

impl Run {
    pub fn failed_over(&self) -> bool {
        self.main_steps()
            .any(|step| step.reason == Reason::Failover)
    }

    pub fn duration_ms(&self) -> Option<i64> {
        Some((self.finished_at? - self.started_at).num_milliseconds())
    }

    /// The items of the receipt's line: the agent, the tier, who answered, tools, memories, tokens, time and cost.
    pub fn receipt(&self) -> Vec<String> {
        let count = |count: usize, one, many| {
            (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
        };
        let items = [
            self.agent.clone(),
            self.tier.map(|tier| tier.to_string()),
            self.last_step()
                .map(|step| format!("{} via {}", step.model, step.provider)),
            count(self.output.tool_results().count(), "tool", "tools"),
            count(self.memories.len(), "memory", "memories"),
            self.tokens_text(),
            self.duration_ms().map(duration_text),
            (self.status != Status::Running).then(|| self.cost_text()),
        ];
        items.into_iter().flatten().collect()
    }

    pub fn cost_text(&self) -> String {
        let total = total_text(self.cost_usd, self.unpriced_steps);
        match self
            .steps
            .iter()
            .any(|step| step.subscription && step.status == Status::Done)
        {
            true if self.cost_usd == Some(Usd::ZERO) && self.unpriced_steps == 0 => {
                "subscription".to_owned()
            }
            true => format!("subscription + {total}"),
            false => total,
        }
    }

    /// Why the answer is not whole, if it is not.
    pub fn ending(&self) -> Option<String> {
        let error = self.error.clone().unwrap_or_default();
        Some(
            match (self.status, self.steps.last().and_then(|step| step.finish)) {
                (Status::Failed, _) => error,
                (Status::Interrupted, _) => format!("Interrupted. {error}"),
                (Status::Stopped, _) => format!("Stopped. {error}").trim_end().to_owned(),
                (_, finish) => finish?.warning()?.to_owned(),
            },
        )
    }

    pub fn last_step(&self) -> Option<&Step> {
        self.main_steps().next_back()
    }

    /// Input as providers state it: with the cached tokens.
    pub fn tokens_text(&self) -> Option<String> {
        let (input, output) = self
            .main_steps()
            .filter_map(Step::tokens)
            .reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        Some(format!("{input} in, {output} out"))
    }

    /// Without the asides on the way to an answer.
    fn main_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let answers =
            self.kind == RunKind::Turn || self.steps.iter().any(|step| !step.purpose.is_aside());
        self.steps
            .iter()
            .filter(move |step| !answers || !step.purpose.is_aside())
    }
}

impl Step {
    pub fn tokens_text(&self) -> Option<String> {
        self.tokens()
            .map(|(input, output)| format!("{input} in, {output} out"))
    }

    fn tokens(&self) -> Option<(i64, i64)> {
        let cached = self.cache_read_tokens.unwrap_or(0) + self.cache_write_tokens.unwrap_or(0);
        Some((self.input_tokens? + cached, self.output_tokens?))
    }
}

pub fn duration_text(ms: i64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        _ => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
    }
}
