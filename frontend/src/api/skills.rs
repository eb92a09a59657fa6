//! Skills: instructions that an agent loads when it needs them.

use waypost_api::{ImportedSkill, Skill};
use web_sys::{File, FormData};

use super::{Patch, Reply, Topic, Topics, request};
use crate::browser::encode;

/// Agents list skills by name, and the tool that loads one is offered only while there is one.
const CHANGED: Topics = Topics::of(&[Topic::Skills, Topic::Agents, Topic::Tools, Topic::Audit]);

fn path(name: &str) -> String {
    format!("/skills/{}", encode(name))
}

pub fn list() -> Reply<Vec<Skill>> {
    request::read_list(Topic::Skills, "/skills")
}

pub fn create(skill: &Skill) -> Reply<()> {
    request::post("/skills").json(skill).write(CHANGED)
}

/// Imports a `SKILL.md`, or a zip of its folder.
pub fn import_file(file: File) -> Reply<ImportedSkill> {
    request::post("/skills/import")
        .file(file)
        .write_and_parse(CHANGED)
}

/// Imports a folder from a form that holds each file under its path.
pub fn import_folder(files: FormData) -> Reply<ImportedSkill> {
    request::post("/skills/import")
        .form(files)
        .write_and_parse(CHANGED)
}

pub fn update(saved: &Skill, edited: &Skill) -> Reply<()> {
    let body = Patch::between(saved, edited);
    request::patch(&path(&saved.name))
        .json(&body)
        .write(CHANGED)
}

pub fn delete(name: &str) -> Reply<()> {
    request::delete(&path(name)).write(CHANGED)
}
