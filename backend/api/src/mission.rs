//! Missions: long work, its approvals and its schedules.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{Parts, Run, Usd};

words! {
    #[derive(Default)]
    MissionStatus {
        #[default]
        Running = "running",
        /// For an approval.
        Waiting = "waiting",
        Paused = "paused",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

words! {
    ApprovalStatus {
        Waiting = "waiting",
        Approved = "approved",
        Denied = "denied",
        /// It has been sent to its server.
        Started = "started",
        Done = "done",
        /// Its server answered with an error.
        Failed = "failed",
        /// It was sent, and no answer came.
        Unknown = "unknown",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewMission {
    /// The default agent if left out.
    pub agent: Option<String>,
    pub goal: String,
    /// The agent's if left out, or else 1.
    pub budget_usd: Option<Usd>,
    /// A second request with the same key returns the first mission, and begins no other.
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Mission {
    pub id: Uuid,
    /// Null once it is deleted.
    pub agent: Option<String>,
    pub goal: String,
    pub status: MissionStatus,
    /// Why it waits, is paused or failed.
    pub reason: Option<String>,
    /// What it is at, until it ends.
    pub stage: Option<String>,
    pub plan: Vec<PlanPart>,
    pub report: Option<String>,
    pub notes: Vec<String>,
    /// Every call that writes, oldest first.
    pub approvals: Vec<Approval>,
    pub budget_usd: Usd,
    /// Of its priced steps.
    pub spend_usd: Usd,
    pub unpriced_steps: i64,
    pub schedule_id: Option<Uuid>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct PlanPart {
    pub title: String,
    pub done: bool,
    pub result: Option<String>,
    /// What the last review found wrong with that result.
    pub findings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Approval {
    pub id: i64,
    pub tool: String,
    /// The JSON that the tool gets.
    pub arguments: String,
    pub status: ApprovalStatus,
    /// Why a person was asked, or was not.
    pub why: String,
    pub asked_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ApprovalAnswer {
    pub approve: bool,
    /// For the model, with a denial.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MissionSettings {
    pub budget_usd: Usd,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MissionNote {
    pub text: String,
}

/// The plan, one go at a part, a review or the report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Stage {
    pub number: i32,
    pub label: String,
    /// Of all its runs, without what a step left unfinished.
    pub output: Parts,
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Schedule {
    /// Read-only.
    #[serde(default)]
    pub id: Uuid,
    /// The default agent if left out. Null in a reply once it is deleted.
    pub agent: Option<String>,
    pub goal: String,
    /// For each mission.
    pub budget_usd: Option<Usd>,
    /// Five fields, such as `0 7 * * 1-5`.
    pub cron: String,
    /// Such as `Europe/Berlin`.
    pub time_zone: String,
    #[serde(default = "crate::yes")]
    pub enabled: bool,
    /// Read-only: the expression in words.
    #[serde(default)]
    pub when: String,
    /// Read-only.
    pub next_at: Option<DateTime<Utc>>,
    /// Read-only: why its last time began no mission.
    pub problem: Option<String>,
    /// Write-only. A second request to add a schedule with the same key returns the first, and adds no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

impl MissionStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}
