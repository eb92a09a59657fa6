//! Skills: instructions that an admin wrote or imported, and how a prompt carries them.

mod folder;

use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use waypost_api::{Agent, ImportedSkill, SKILL_FILE, Skill};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor};

pub use self::folder::{Files, parse, unpack};

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_TEXT_CHARS: usize = 100_000;
const MAX_FILES: usize = 200;

pub async fn list(pool: &PgPool) -> Result<Vec<Skill>> {
    read(&mut *pool.acquire().await?, &[]).await
}

pub async fn get(pool: &PgPool, name: &str) -> Result<Skill> {
    find(&mut *pool.acquire().await?, name).await
}

/// Those of its list that exist; all, if its list is empty.
pub async fn of_agent(pool: &PgPool, agent: &Agent) -> Result<Vec<Skill>> {
    read(&mut *pool.acquire().await?, &agent.skills).await
}

pub async fn add(pool: &PgPool, by: &Actor, sent: Skill) -> Result<Skill> {
    let mut tx = db::configure(pool, by).await?;
    let skill = insert(&mut tx, sent).await?;
    tx.commit().await?;
    Ok(skill)
}

pub async fn import(pool: &PgPool, by: &Actor, files: Files) -> Result<ImportedSkill> {
    let ImportedSkill { skill, left_out } = folder::gather(files)?;
    Ok(ImportedSkill {
        skill: add(pool, by, skill).await?,
        left_out,
    })
}

/// Agents that list it follow a new name.
pub async fn change(
    pool: &PgPool,
    by: &Actor,
    name: &str,
    edit: impl FnOnce(&Skill) -> Result<Skill>,
) -> Result<Skill> {
    let mut tx = db::configure(pool, by).await?;
    let saved = take(&mut tx, name).await?;
    let skill = insert(&mut tx, edit(&saved)?).await?;
    sqlx::query!(
        "UPDATE agents SET skills = array_replace(skills, $1, $2) WHERE $1 = ANY(skills)",
        name,
        skill.name
    )
    .execute(&mut *tx)
    .await?;
    tx.commit().await?;
    Ok(skill)
}

/// Agents that list it keep its name, so that no list becomes empty and so means everything.
pub async fn delete(pool: &PgPool, by: &Actor, name: &str) -> Result<()> {
    let mut tx = db::configure(pool, by).await?;
    take(&mut tx, name).await?;
    Ok(tx.commit().await?)
}

/// One line for each.
pub fn menu(skills: &[Skill]) -> String {
    let lines = skills.iter().map(|skill| {
        format!(
            "\n- {}: {}",
            skill.name,
            field::excerpt(&skill.description, usize::MAX)
        )
    });
    format!(
        "When one of these skills fits the message, call load_skill first, and follow it:{}",
        lines.collect::<String>()
    )
}

/// In place of the menu. Files follow their skill while all stays under 100 KB.
pub fn inlined(skills: &[Skill]) -> String {
    let mut room = 100_000_usize.saturating_sub(skills.iter().map(|skill| skill.body.len()).sum());
    let mut text = "When one of these skills fits the message, follow it.".to_owned();
    for Skill {
        name,
        description,
        body,
        files,
        ..
    } in skills
    {
        text += &format!("\n\n# The skill “{name}”\n{description}\n\n{body}");
        for (path, content) in files {
            if let Some(left) = room.checked_sub(content.len()) {
                (room, text) = (left, format!("{text}\n\n## Its file {path}\n{content}"));
            }
        }
    }
    text
}

/// Its instructions, or one of its files.
pub fn load(skill: &Skill, file: Option<&str>) -> Result<String, String> {
    let paths = skill
        .files
        .keys()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    match file
        .map(|path| path.trim().trim_start_matches("./"))
        .filter(|path| *path != SKILL_FILE)
    {
        Some(path) => skill
            .files
            .get(path)
            .cloned()
            .ok_or(format!("The skill has no such file. It has: {paths}")),
        None if paths.is_empty() => Ok(skill.body.clone()),
        None => Ok(format!(
            "{}\n\nThe skill “{}” also has these files: {paths}",
            skill.body, skill.name
        )),
    }
}

pub async fn insert(tx: &mut PgConnection, sent: Skill) -> Result<Skill> {
    let skill = checked(sent)?;
    sqlx::query!(
        "INSERT INTO skills SELECT * FROM jsonb_populate_record(NULL::skills, $1)",
        Json(&skill) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("skill", &skill.name)))?;
    Ok(skill)
}

/// Saves each, in place of any of its name. If `is_complete`, other skills are removed.
pub async fn declare(tx: &mut PgConnection, sent: Vec<Skill>, is_complete: bool) -> Result<()> {
    let at = |at: usize| move |error: Error| error.under(&format!("skill[{at}]"));
    let sent = sent
        .into_iter()
        .enumerate()
        .map(|(place, skill)| checked(skill).map_err(at(place)))
        .collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = sent.iter().map(|skill| skill.name.clone()).collect();
    sqlx::query!(
        "DELETE FROM skills WHERE $1 OR name = ANY($2)",
        is_complete,
        &names
    )
    .execute(&mut *tx)
    .await?;
    for (place, skill) in sent.into_iter().enumerate() {
        insert(tx, skill).await.map_err(at(place))?;
    }
    Ok(())
}

/// All of them, if `names` is empty.
pub async fn read(connection: &mut PgConnection, names: &[String]) -> Result<Vec<Skill>> {
    let skills = sqlx::query_scalar!(
        r#"SELECT to_jsonb(skills) AS "skill!: Json<Skill>" FROM skills
           WHERE name = ANY($1) OR cardinality($1) = 0 ORDER BY name"#,
        names
    );
    Ok(skills
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(|skill| skill.0)
        .collect())
}

async fn find(connection: &mut PgConnection, name: &str) -> Result<Skill> {
    read(connection, &[name.to_owned()])
        .await?
        .pop()
        .ok_or_else(|| Error::not_found("skill", name))
}

async fn take(tx: &mut PgConnection, name: &str) -> Result<Skill> {
    let saved = find(tx, name).await?;
    sqlx::query!("DELETE FROM skills WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}

fn checked(sent: Skill) -> Result<Skill> {
    // The format allows only lower case and hyphens, and people type titles.
    let typed = field::name(&sent.name, &["import"])?.to_lowercase();
    let name = typed
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let required = |field: &str, typed: &str, max_chars| {
        Some(field::text(field, typed, max_chars)?)
            .filter(|text| !text.is_empty())
            .ok_or_else(|| field::missing(field))
    };
    if sent.files.len() > MAX_FILES {
        return Err(Error::invalid(
            "files",
            format!("A skill holds at most {MAX_FILES} files."),
        ));
    }
    let file = |(path, text): (&String, &String)| {
        let path = field::relative_path("files", path)?;
        Ok((
            path.clone(),
            field::text(&path, text, MAX_TEXT_CHARS).map_err(|error| error.at("files"))?,
        ))
    };
    Ok(Skill {
        name: required("name", &name, MAX_NAME_CHARS)?,
        description: required("description", &sent.description, MAX_DESCRIPTION_CHARS)?,
        body: required("body", &sent.body, MAX_TEXT_CHARS)?,
        files: sent.files.iter().map(file).collect::<Result<_>>()?,
        cites_sources: sent.cites_sources,
    })
}
