//! The limits on a skill, and the check that every skill passes before it is stored.

use waypost_api::Skill;
use waypost_core::error::{Error, Result};
use waypost_core::field;

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
/// This limits a skill's instructions, and each of its files.
pub(super) const MAX_TEXT_CHARS: usize = 100_000;
pub(super) const MAX_FILES: usize = 200;

/// Checks a skill, and returns it in the form in which it is stored.
pub(super) fn validate_skill(skill: Skill) -> Result<Skill> {
    let name = slugify(&field::name(&skill.name, &["import"])?);
    if skill.files.len() > MAX_FILES {
        return Err(Error::invalid("files", too_many_files()));
    }

    Ok(Skill {
        name: required_text("name", &name, MAX_NAME_CHARS)?,
        description: required_text("description", &skill.description, MAX_DESCRIPTION_CHARS)?,
        body: required_text("body", &skill.body, MAX_TEXT_CHARS)?,
        files: skill
            .files
            .iter()
            .map(|(path, text)| validate_file(path, text))
            .collect::<Result<_>>()?,
        cites_sources: skill.cites_sources,
    })
}

pub(super) fn too_many_files() -> String {
    format!("A skill holds at most {MAX_FILES} files.")
}

/// Turns a title into lower-case words with hyphens between them. The format allows nothing else in
/// a name, but people type titles.
fn slugify(title: &str) -> String {
    let title = title.to_lowercase();
    let words: Vec<_> = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("-")
}

fn required_text(field_name: &str, text: &str, max_chars: usize) -> Result<String> {
    let text = field::text(field_name, text, max_chars)?;
    if text.is_empty() {
        return Err(field::missing(field_name));
    }
    Ok(text)
}

/// Returns a file's path and text.
fn validate_file(path: &str, text: &str) -> Result<(String, String)> {
    let path = field::relative_path("files", path)?;
    let text = field::text(&path, text, MAX_TEXT_CHARS).map_err(|error| error.at("files"))?;
    Ok((path, text))
}
