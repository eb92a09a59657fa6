//! Reads the Agent Skills format: a `SKILL.md`, alone or zipped with its folder.

use std::io::{Cursor, Read};

use serde_json::Value;
use waypost_api::{ImportedSkill, SKILL_FILE, Skill, split_front_matter};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_text::extract;

use super::{MAX_FILES, MAX_TEXT_CHARS};

/// Each file with its path.
pub type Files = Vec<(String, Vec<u8>)>;

/// A lone `SKILL.md`, or a zip.
pub fn unpack(bytes: &[u8]) -> Result<Files> {
    if !bytes.starts_with(b"PK") {
        return Ok(vec![(SKILL_FILE.to_owned(), bytes.to_vec())]);
    }
    let damaged =
        |error: &dyn std::fmt::Display| refusal(format!("The zip cannot be read: {error}."));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let mut files = Vec::new();
    for at in 0..archive.len() {
        let file = archive.by_index(at).map_err(|error| damaged(&error))?;
        let path = file
            .enclosed_name()
            .filter(|_| file.is_file())
            .map(|path| path.to_string_lossy().replace('\\', "/"));
        let Some(path) = path.filter(|path| !path.split('/').any(is_hidden)) else {
            continue;
        };
        if files.len() > MAX_FILES {
            return Err(refusal(format!("A skill holds at most {MAX_FILES} files.")));
        }
        let mut bytes = Vec::new();
        file.take(4 * MAX_TEXT_CHARS as u64 + 4)
            .read_to_end(&mut bytes)
            .map_err(|error| damaged(&error))?;
        files.push((path, bytes));
    }
    Ok(files)
}

pub fn gather(mut files: Files) -> Result<ImportedSkill> {
    files.retain(|(path, _)| !path.split('/').any(is_hidden));
    let is_main = |path: &str| {
        path.rsplit('/')
            .next()
            .is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
    };
    let (mains, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| is_main(path));
    let [(main, bytes)] = &mains[..] else {
        return Err(refusal(format!(
            "A skill's folder holds one {SKILL_FILE}, and this one holds {}.",
            mains.len()
        )));
    };
    let (mut skill, mut left_out) = (parse(bytes)?, Vec::new());
    for (path, bytes) in others {
        let text = extract::decode(&bytes)
            .ok()
            .filter(|text| text.chars().count() <= MAX_TEXT_CHARS);
        match path
            .strip_prefix(&main[..main.len() - SKILL_FILE.len()])
            .zip(text)
        {
            Some((inner, text)) => drop(skill.files.insert(inner.to_owned(), text)),
            None => left_out.push(path),
        }
    }
    Ok(ImportedSkill { skill, left_out })
}

/// A `SKILL.md`.
pub fn parse(bytes: &[u8]) -> Result<Skill> {
    let text = extract::decode(bytes)
        .map_err(|why| refusal(format!("{SKILL_FILE} cannot be read. {why}")))?;
    let (front, body) = split_front_matter(text.trim_start());
    if front.is_empty() {
        return Err(refusal(format!(
            "{SKILL_FILE} must begin with a name and a description, between two lines of ---."
        )));
    }
    let front: Value = serde_saphyr::from_str(front).map_err(|error| {
        let why = field::excerpt(error.to_string().lines().next().unwrap_or_default(), 200);
        refusal(format!(
            "The front matter of {SKILL_FILE} is not valid YAML ({why}). Quote a value that holds a colon."
        ))
    })?;
    let text = |name: &str| match &front[name] {
        Value::Null => Err(field::missing(name)),
        Value::Number(number) => Ok(number.to_string()),
        other => field::read::<String, _>(name, other),
    };
    let cites_sources = front["metadata"]["citations"] == "checked";
    Ok(Skill {
        name: text("name")?,
        description: text("description")?,
        body: body.to_owned(),
        cites_sources,
        ..Skill::default()
    })
}

/// Skills are often kept under a hidden folder such as `.claude`, so only the litter of tools counts.
fn is_hidden(name: &str) -> bool {
    matches!(name, "__MACOSX" | ".git" | ".DS_Store" | ".env") || extract::is_key_file(name)
}

fn refusal(message: String) -> Error {
    Error::new(Kind::Invalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_skill_is_read_or_refused() {
        waypost_fuzz::bytes(
            &["---\nname: é\ndescription: >\n  Does it\nmetadata: {a: [1]}\n---\n# Body\n---\n"],
            |bytes| {
                assert!(
                    parse(bytes)
                        .err()
                        .is_none_or(|error| error.kind != waypost_core::error::Kind::Internal)
                );
            },
        );
    }
}
