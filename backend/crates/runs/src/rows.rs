//! A run and its steps as Postgres will hold them. Rows are sent whole and in binary, so each struct here has its
//! table's columns, in their order.

use chrono::{DateTime, Utc};
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Dispatch, Finish, Parts, Purpose, Reason, RunKind, Status, Tier, Usd};

use super::telemetry::Sightings;
use super::{Allowance, Live, NewRun, NewStep};

#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "runs")]
pub struct RunRow {
    pub id: Uuid,
    pub owner_id: Uuid,
    pub kind: RunKind,
    pub status: Status,
    pub chat_id: Option<Uuid>,
    pub agent: Option<String>,
    pub route: Option<String>,
    pub tier: Option<Tier>,
    pub language: Option<String>,
    pub output: Json<Parts>,
    pub error: Option<String>,
    pub stop_requested: bool,
    pub started_at: DateTime<Utc>,
    pub heartbeat_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub priced_usd: Option<Usd>,
    pub key_id: Option<Uuid>,
    pub request: Option<String>,
    pub recalled: Option<Vec<Uuid>>,
    pub dispatch: Option<Json<Dispatch>>,
    pub tier_reason: Option<String>,
}

#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "steps")]
pub struct StepRow {
    pub run_id: Uuid,
    pub number: i32,
    pub purpose: Purpose,
    pub reason: Reason,
    pub route: Option<String>,
    pub provider: String,
    pub model: String,
    pub status: Status,
    pub error: Option<String>,
    pub finish: Option<Finish>,
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub cache_read_tokens: Option<i64>,
    pub cache_write_tokens: Option<i64>,
    pub input_usd_per_mtok: Option<Usd>,
    pub output_usd_per_mtok: Option<Usd>,
    pub cache_read_usd_per_mtok: Option<Usd>,
    pub cache_write_usd_per_mtok: Option<Usd>,
    pub cost_usd: Option<Usd>,
    pub started_at: DateTime<Utc>,
    pub latency_ms: Option<i64>,
    pub first_content_ms: Option<i64>,
    pub score: Option<f64>,
    pub note: Option<String>,
    pub cost_reported: bool,
    pub provider_ok: Option<bool>,
    pub retry_after_ms: Option<i64>,
    pub estimate_usd: Option<Usd>,
    pub subscription: bool,
}

pub struct Record {
    pub run: RunRow,
    pub steps: Vec<StepRow>,
    pub is_stored: bool,
    /// For an eval, and never stored.
    pub sent: Vec<String>,
    pub allowance: Option<Allowance>,
    pub sightings: Sightings,
    written: Progress,
}

/// How far a run has come. Each part only grows.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    steps: usize,
    ended_steps: usize,
    /// How many steps from the first have all ended, and so never need writing again.
    settled_steps: usize,
    output: usize,
    has_ended: bool,
}

/// What of a run is not in Postgres yet.
pub struct Unwritten {
    pub run: RunRow,
    pub steps: Vec<StepRow>,
    pub is_stored: bool,
    progress: Progress,
}

impl Record {
    pub fn new(new: &NewRun<'_>) -> Self {
        let now = Utc::now();
        let run = RunRow {
            id: Uuid::now_v7(),
            owner_id: new.by.id,
            kind: new.kind,
            status: Status::Running,
            chat_id: new.chat,
            agent: new.agent.map(str::to_owned),
            route: new.route.map(str::to_owned),
            tier: None,
            language: None,
            output: Json::default(),
            error: None,
            stop_requested: false,
            started_at: now,
            heartbeat_at: now,
            finished_at: None,
            priced_usd: None,
            key_id: new.by.key().map(|key| key.id),
            request: None,
            recalled: None,
            dispatch: None,
            tier_reason: None,
        };
        Self {
            run,
            steps: Vec::with_capacity(1),
            is_stored: false,
            sent: Vec::new(),
            allowance: None,
            sightings: Sightings::of(new.by),
            written: Progress::default(),
        }
    }

    /// Gives its number.
    pub fn add_step(&mut self, new: &NewStep<'_>) -> i32 {
        let number = self.steps.last().map_or(1, |last| last.number + 1);
        self.steps.push(StepRow {
            run_id: self.run.id,
            number,
            purpose: new.purpose,
            reason: new.reason,
            route: new.route.map(str::to_owned),
            provider: new.provider.to_owned(),
            model: new.model.id.clone(),
            status: Status::Running,
            error: None,
            finish: None,
            input_tokens: None,
            output_tokens: None,
            cache_read_tokens: None,
            cache_write_tokens: None,
            input_usd_per_mtok: None,
            output_usd_per_mtok: None,
            cache_read_usd_per_mtok: None,
            cache_write_usd_per_mtok: None,
            cost_usd: None,
            started_at: Utc::now(),
            latency_ms: None,
            first_content_ms: None,
            score: new.score,
            note: new.note.clone(),
            cost_reported: false,
            provider_ok: None,
            retry_after_ms: None,
            estimate_usd: new.estimate,
            subscription: false,
        });
        number
    }

    /// The member and the key whose caps count this run.
    pub fn payers(&self) -> impl Iterator<Item = Uuid> + Clone + use<> {
        [Some(self.run.owner_id), self.run.key_id]
            .into_iter()
            .flatten()
    }

    pub fn step(&mut self, number: i32) -> &mut StepRow {
        &mut self.steps[number.unsigned_abs() as usize - 1]
    }
}

impl Unwritten {
    /// Without what was judged, and without errors, which can quote the case.
    fn only_spend(mut self) -> Self {
        let run = &mut self.run;
        (run.agent, run.route, run.dispatch, run.language, run.error) =
            (None, None, None, None, None);
        (run.tier, run.tier_reason) = (None, None);
        self.steps.iter_mut().for_each(|step| step.error = None);
        self
    }
}

impl Live {
    /// `None` if Postgres has it all.
    pub fn unwritten(&self) -> Option<Unwritten> {
        let (record, output) = (self.record.lock(), self.output.borrow());
        let has_ended = |step: &&StepRow| step.status != Status::Running;
        let progress = Progress {
            steps: record.steps.len(),
            ended_steps: record.steps.iter().filter(has_ended).count(),
            settled_steps: record.steps.iter().take_while(has_ended).count(),
            output: if self.keeps_output { output.size() } else { 0 },
            has_ended: record.run.status != Status::Running,
        };
        let unwritten = (!record.is_stored || progress != record.written).then(|| Unwritten {
            run: RunRow {
                output: Json(if self.keeps_output {
                    output.clone()
                } else {
                    Parts::default()
                }),
                ..record.run.clone()
            },
            steps: record.steps[record.written.settled_steps..].to_vec(),
            is_stored: record.is_stored,
            progress,
        })?;
        Some(if self.kind == RunKind::HeldOut {
            unwritten.only_spend()
        } else {
            unwritten
        })
    }

    pub fn mark_written(&self, written: &Unwritten) {
        let mut record = self.record.lock();
        (record.is_stored, record.written, record.run.request) = (true, written.progress, None);
    }
}
