//! Missions, and the approvals that they wait for.

use uuid::Uuid;
use waypost_api::{ApprovalAnswer, Mission, MissionNote, MissionSettings, NewMission, Page, Stage};

use super::{Reply, Topic, Topics, request};
use crate::browser::encode;

const PAGE_SIZE: usize = 25;

/// Any write can start or stop a mission's requests to models.
const CHANGED: Topics = Topics::MODEL_REQUEST.and(&[Topic::Missions]);

/// Lists the person's missions, newest first.
pub fn list(pages: usize) -> Reply<Page<Mission>> {
    let path = format!("/missions?limit={PAGE_SIZE}");
    request::read_pages(Topic::Missions, &path, pages)
}

/// Returns a mission. `id` comes from the page's address, so the server checks it.
pub fn get(id: &str) -> Reply<Mission> {
    request::read(Topic::Missions, &format!("/missions/{}", encode(id)))
}

/// Lists a mission's stages with their runs, oldest first.
pub fn timeline(id: Uuid) -> Reply<Vec<Stage>> {
    request::read_list(Topic::Missions, &format!("/missions/{id}/timeline"))
}

pub fn start(mission: &NewMission) -> Reply<Mission> {
    request::post("/missions")
        .json(mission)
        .write_and_parse(CHANGED)
}

pub fn update(id: Uuid, settings: &MissionSettings) -> Reply<()> {
    request::patch(&format!("/missions/{id}"))
        .json(settings)
        .write(CHANGED)
}

pub fn pause(id: Uuid) -> Reply<()> {
    request::post(&format!("/missions/{id}/pause")).write(CHANGED)
}

pub fn resume(id: Uuid) -> Reply<()> {
    request::post(&format!("/missions/{id}/resume")).write(CHANGED)
}

pub fn cancel(id: Uuid) -> Reply<()> {
    request::post(&format!("/missions/{id}/cancel")).write(CHANGED)
}

pub fn add_note(id: Uuid, note: &MissionNote) -> Reply<()> {
    request::post(&format!("/missions/{id}/notes"))
        .json(note)
        .write(CHANGED)
}

pub fn delete(id: Uuid) -> Reply<()> {
    request::delete(&format!("/missions/{id}")).write(CHANGED)
}

pub fn answer_approval(id: i64, answer: &ApprovalAnswer) -> Reply<()> {
    request::put(&format!("/approvals/{id}"))
        .json(answer)
        .write(CHANGED)
}
