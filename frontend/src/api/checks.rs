//! The checks that the `status` tool takes.

use waypost_api::{Check, Reading};

use super::{Patch, Reply, Topic, Topics, request};
use crate::browser::encode;

const CHANGED: Topics = Topics::of(&[Topic::Checks, Topic::Tools, Topic::Secrets, Topic::Audit]);

fn path(name: &str) -> String {
    format!("/checks/{}", encode(name))
}

pub fn list() -> Reply<Vec<Check>> {
    request::read_list(Topic::Checks, "/checks")
}

/// Takes every check now.
pub fn take_readings() -> Reply<Vec<Reading>> {
    request::read_list(Topic::Checks, "/status")
}

/// Takes a check without saving it.
pub fn validate(check: &Check) -> Reply<Reading> {
    request::post("/checks/validate").json(check).query()
}

pub fn create(check: &Check) -> Reply<()> {
    request::post("/checks").json(check).write(CHANGED)
}

pub fn update(saved: &Check, edited: &Check) -> Reply<()> {
    let body = Patch::between(saved, edited);
    request::patch(&path(&saved.name))
        .json(&body)
        .write(CHANGED)
}

pub fn delete(name: &str) -> Reply<()> {
    request::delete(&path(name)).write(CHANGED)
}
