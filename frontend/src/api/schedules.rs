//! The schedules that begin missions by the clock.

use serde_json::json;
use uuid::Uuid;
use waypost_api::Schedule;

use super::{Patch, Reply, Topic, Topics, request};

const CHANGED: Topics = Topics::of(&[Topic::Schedules, Topic::Missions]);

fn path(id: Uuid) -> String {
    format!("/schedules/{id}")
}

pub fn list() -> Reply<Vec<Schedule>> {
    request::read_list(Topic::Schedules, "/schedules")
}

pub fn create(schedule: &Schedule) -> Reply<()> {
    request::post("/schedules").json(schedule).write(CHANGED)
}

pub fn update(saved: &Schedule, edited: &Schedule) -> Reply<()> {
    let body = Patch::between(saved, edited);
    request::patch(&path(saved.id)).json(&body).write(CHANGED)
}

pub fn set_enabled(id: Uuid, enabled: bool) -> Reply<()> {
    let body = json!({ "enabled": enabled });
    request::patch(&path(id)).json(&body).write(CHANGED)
}

pub fn delete(id: Uuid) -> Reply<()> {
    request::delete(&path(id)).write(CHANGED)
}
