//! The decision model: asking it, its record, its settings and the named decisions.

use serde_json::{Map, Value, json};
use uuid::Uuid;
use waypost_api::{
    Calibration, Case, Decision, DecisionSettings, DecisionStatus, Entry, NamedDecision, Outcome,
    Page,
};

use super::{Baseline, Patch, Reply, Topic, Topics, request};
use crate::browser::encode;

const PAGE_SIZE: usize = 20;

/// The decision settings also decide whether an agent's triage counts as set up.
const CHANGED: Topics = Topics::of(&[Topic::Decisions, Topic::Agents, Topic::Audit]);

pub fn status() -> Reply<DecisionStatus> {
    request::read(Topic::Decisions, "/decisions/status")
}

/// Probes a model, and makes it the one entry of the route `decide`.
pub fn choose_model(entry: &Entry) -> Reply<()> {
    let changed = Topics::ROUTING.union(Topics::MODEL_REQUEST);
    request::put("/decisions/model").json(entry).write(changed)
}

/// Asks one question, in System One's format, about `state`. The answer shows in [`list`].
pub fn ask(state: &str, question: &Value) -> Reply<()> {
    let body = json!({ "state": state, "questions": { "answer": question } });
    request::post("/decide/ask")
        .json(&body)
        .write(Topics::MODEL_REQUEST)
}

/// Asks for one of several options. The answer shows in [`list`].
pub fn choose(case: &Case) -> Reply<()> {
    request::post("/decide/choose")
        .json(case)
        .write(Topics::MODEL_REQUEST)
}

/// Asks whether to go ahead. The answer shows in [`list`].
pub fn gate(case: &Case) -> Reply<()> {
    request::post("/decide/gate")
        .json(case)
        .write(Topics::MODEL_REQUEST)
}

/// Lists the decisions that were made, newest first.
pub fn list(pages: usize) -> Reply<Page<Decision>> {
    let path = format!("/decisions?limit={PAGE_SIZE}");
    request::read_pages(Topic::Decisions, &path, pages)
}

/// Records which answer turned out to be right.
pub fn set_outcome(id: Uuid, outcome: &Outcome) -> Reply<()> {
    request::put(&format!("/decisions/{id}/outcome"))
        .json(outcome)
        .write(CHANGED)
}

/// Returns each model's calibration on the decisions of one name. An empty `name` takes them all.
pub fn calibration(name: &str) -> Reply<Vec<Calibration>> {
    let path = format!("/decisions/calibration?name={}", encode(name));
    request::read_list(Topic::Decisions, &path)
}

pub fn settings() -> Reply<DecisionSettings> {
    request::read(Topic::Decisions, "/decisions/settings")
}

/// Saves fields of [`DecisionSettings`]. They go as they were typed, for the server to check.
pub fn update_settings(baseline: Baseline, fields: &Map<String, Value>) -> Reply<()> {
    baseline.save("/decisions/settings", fields, CHANGED)
}

fn named_path(name: &str) -> String {
    format!("/named-decisions/{}", encode(name))
}

pub fn list_named() -> Reply<Vec<NamedDecision>> {
    request::read_list(Topic::Decisions, "/named-decisions")
}

pub fn create_named(decision: &NamedDecision) -> Reply<()> {
    request::post("/named-decisions")
        .json(decision)
        .write(CHANGED)
}

pub fn update_named(saved: &NamedDecision, edited: &NamedDecision) -> Reply<()> {
    let body = Patch::between(saved, edited);
    request::patch(&named_path(&saved.name))
        .json(&body)
        .write(CHANGED)
}

pub fn delete_named(name: &str) -> Reply<()> {
    request::delete(&named_path(name)).write(CHANGED)
}
