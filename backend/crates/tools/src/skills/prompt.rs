//! The text through which a model learns of skills and reads them.

use waypost_api::{SKILL_FILE, Skill};
use waypost_core::field;

const MAX_INLINED_BYTES: usize = 100_000;

/// Lists the skills, one on each line, for a model that can call `load_skill`.
pub(crate) fn menu(skills: &[Skill]) -> String {
    let mut menu =
        "When one of these skills fits the message, call load_skill first, and follow it:"
            .to_owned();
    for skill in skills {
        let one_line = field::excerpt(&skill.description, usize::MAX);
        menu += &format!("\n- {}: {one_line}", skill.name);
    }
    menu
}

/// Writes the skills out in full, for use in place of the [`menu`]. Each skill's files follow it,
/// as long as the instructions and the files together stay within [`MAX_INLINED_BYTES`].
pub(crate) fn inlined(skills: &[Skill]) -> String {
    let body_bytes: usize = skills.iter().map(|skill| skill.body.len()).sum();
    let mut room = MAX_INLINED_BYTES.saturating_sub(body_bytes);

    let mut text = "When one of these skills fits the message, follow it.".to_owned();
    for skill in skills {
        text += &format!(
            "\n\n# The skill “{}”\n{}\n\n{}",
            skill.name, skill.description, skill.body
        );
        for (path, content) in &skill.files {
            if content.len() <= room {
                room -= content.len();
                text += &format!("\n\n## Its file {path}\n{content}");
            }
        }
    }
    text
}

/// Returns the result of `load_skill`: one of the skill's files, or else its instructions.
pub(crate) fn load(skill: &Skill, file: Option<&str>) -> Result<String, String> {
    let paths: Vec<_> = skill.files.keys().map(String::as_str).collect();
    let paths = paths.join(", ");

    let file = file.map(|path| path.trim().trim_start_matches("./"));
    if let Some(path) = file
        && path != SKILL_FILE
    {
        return match skill.files.get(path) {
            Some(content) => Ok(content.clone()),
            None => Err(format!("The skill has no such file. It has: {paths}")),
        };
    }

    if paths.is_empty() {
        return Ok(skill.body.clone());
    }
    Ok(format!(
        "{}\n\nThe skill “{}” also has these files: {paths}",
        skill.body, skill.name
    ))
}
