//! Reads the Agent Skills format: a `SKILL.md`, alone or with the other files of its folder.

use std::fmt::Display;
use std::io::{Cursor, Read};

use serde_json::Value;
use waypost_api::{ImportedSkill, SKILL_FILE, Skill, split_front_matter};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_text::extract;

use super::validate::{MAX_FILES, MAX_TEXT_CHARS, too_many_files};

const ZIP_SIGNATURE: &[u8] = b"PK";
const MAX_BYTES_PER_CHAR: u64 = 4;
/// Reading this much of a zipped file is enough to tell whether its text is too long.
const MAX_UNZIPPED_BYTES: u64 = MAX_BYTES_PER_CHAR * (MAX_TEXT_CHARS as u64 + 1);
const MAX_YAML_ERROR_CHARS: usize = 200;

/// The files of a skill's folder, each as its path and its bytes.
pub type Files = Vec<(String, Vec<u8>)>;

/// Returns the files in an upload, which is either a zip or a lone `SKILL.md`.
pub fn unpack(upload: &[u8]) -> Result<Files> {
    if !upload.starts_with(ZIP_SIGNATURE) {
        return Ok(vec![(SKILL_FILE.to_owned(), upload.to_vec())]);
    }

    let mut archive = zip::ZipArchive::new(Cursor::new(upload)).map_err(damaged_zip)?;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(damaged_zip)?;
        let Some(path) = file.enclosed_name() else {
            continue;
        };
        let path = path.to_string_lossy().replace('\\', "/");
        if !file.is_file() || is_ignored(&path) {
            continue;
        }
        if files.len() > MAX_FILES {
            return Err(invalid(too_many_files()));
        }

        let mut bytes = Vec::new();
        file.take(MAX_UNZIPPED_BYTES)
            .read_to_end(&mut bytes)
            .map_err(damaged_zip)?;
        files.push((path, bytes));
    }
    Ok(files)
}

/// Builds a skill from its files. A file is left out if it is not text, is too long, or lies
/// outside the folder that holds the `SKILL.md`.
pub(super) fn assemble(mut files: Files) -> Result<ImportedSkill> {
    files.retain(|(path, _)| !is_ignored(path));
    let (skill_files, other_files): (Files, Files) =
        files.into_iter().partition(|(path, _)| is_skill_file(path));
    let [(skill_path, skill_bytes)] = skill_files.as_slice() else {
        return Err(invalid(format!(
            "A skill's folder holds one {SKILL_FILE}, and this one holds {}.",
            skill_files.len()
        )));
    };

    let mut skill = parse(skill_bytes)?;
    let folder = &skill_path[..skill_path.len() - SKILL_FILE.len()];
    let mut left_out = Vec::new();
    for (path, bytes) in other_files {
        if let Some(relative_path) = path.strip_prefix(folder)
            && let Ok(text) = extract::decode(&bytes)
            && text.chars().count() <= MAX_TEXT_CHARS
        {
            skill.files.insert(relative_path.to_owned(), text);
        } else {
            left_out.push(path);
        }
    }
    Ok(ImportedSkill { skill, left_out })
}

/// Parses a `SKILL.md`.
pub fn parse(bytes: &[u8]) -> Result<Skill> {
    let text = extract::decode(bytes)
        .map_err(|error| invalid(format!("{SKILL_FILE} cannot be read. {error}")))?;
    let markdown = split_front_matter(text.trim_start());
    let front_matter = parse_front_matter(markdown.front_matter)?;
    Ok(Skill {
        name: text_field(&front_matter, "name")?,
        description: text_field(&front_matter, "description")?,
        body: markdown.body.to_owned(),
        cites_sources: front_matter["metadata"]["citations"] == "checked",
        ..Skill::default()
    })
}

fn parse_front_matter(yaml: &str) -> Result<Value> {
    if yaml.is_empty() {
        return Err(invalid(format!(
            "{SKILL_FILE} must begin with a name and a description, between two lines of ---."
        )));
    }
    serde_saphyr::from_str(yaml).map_err(|error| {
        let error = error.to_string();
        let first_line = error.lines().next().unwrap_or_default();
        let cause = field::excerpt(first_line, MAX_YAML_ERROR_CHARS);
        invalid(format!(
            "The front matter of {SKILL_FILE} is not valid YAML ({cause}). \
             Quote a value that holds a colon."
        ))
    })
}

fn text_field(front_matter: &Value, name: &str) -> Result<String> {
    match &front_matter[name] {
        Value::Null => Err(field::missing(name)),
        Value::Number(number) => Ok(number.to_string()),
        other => field::deserialize(name, other),
    }
}

fn is_skill_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.eq_ignore_ascii_case(SKILL_FILE)
}

/// Returns whether a path leads to a key, or to something that a tool left behind. Not every hidden
/// name is ignored, because skills are often kept under a folder such as `.claude`.
fn is_ignored(path: &str) -> bool {
    path.split('/').any(|name| {
        matches!(name, "__MACOSX" | ".git" | ".DS_Store" | ".env") || extract::is_key_file(name)
    })
}

fn damaged_zip(error: impl Display) -> Error {
    invalid(format!("The zip cannot be read: {error}."))
}

fn invalid(message: String) -> Error {
    Error::new(Kind::Invalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_skill_is_read_or_refused() {
        let seed = "---\nname: é\ndescription: >\n  Does it\nmetadata: {a: [1]}\n---\n\
            # Body\n---\n";
        waypost_fuzz::bytes(&[seed], |bytes| {
            if let Err(error) = parse(bytes) {
                assert_ne!(error.kind, Kind::Internal);
            }
        });
    }
}
