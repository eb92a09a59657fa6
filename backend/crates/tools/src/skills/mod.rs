//! Skills are instructions that an admin wrote or imported, which a model can load and follow. This
//! module stores them. `folder` reads their file format, and `prompt` presents them to a model.

mod folder;
mod prompt;
mod validate;

use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use waypost_api::{Agent, ImportedSkill, Skill};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::save_options::Unlisted;
use waypost_store::db::{self, Actor};

pub use self::folder::{Files, parse, unpack};
pub(crate) use self::prompt::{inlined, load, menu};
use self::validate::validate_skill;

pub async fn list(pool: &PgPool) -> Result<Vec<Skill>> {
    let mut connection = pool.acquire().await?;
    read(&mut connection, &[]).await
}

pub async fn get(pool: &PgPool, name: &str) -> Result<Skill> {
    let mut connection = pool.acquire().await?;
    find(&mut connection, name).await
}

/// Returns the skills on an agent's list that exist, or all skills if its list is empty.
pub async fn of_agent(pool: &PgPool, agent: &Agent) -> Result<Vec<Skill>> {
    let mut connection = pool.acquire().await?;
    read(&mut connection, &agent.skills).await
}

pub async fn add(pool: &PgPool, actor: &Actor, skill: Skill) -> Result<Skill> {
    let mut tx = db::begin_change(pool, actor).await?;
    let skill = insert(&mut tx, skill).await?;
    tx.commit().await?;
    Ok(skill)
}

/// Adds the skill that the files of a folder make up.
pub async fn import(pool: &PgPool, actor: &Actor, files: Files) -> Result<ImportedSkill> {
    let ImportedSkill { skill, left_out } = folder::assemble(files)?;
    let skill = add(pool, actor, skill).await?;
    Ok(ImportedSkill { skill, left_out })
}

/// Changes a skill. If it is renamed, the agents that list it get the new name.
pub async fn change(
    pool: &PgPool,
    actor: &Actor,
    name: &str,
    edit: impl FnOnce(&Skill) -> Result<Skill>,
) -> Result<Skill> {
    let mut tx = db::begin_change(pool, actor).await?;
    let saved = remove(&mut tx, name).await?;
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

/// Deletes a skill. Agents that list it keep its name, because a list that became empty would mean
/// every skill.
pub async fn delete(pool: &PgPool, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = db::begin_change(pool, actor).await?;
    remove(&mut tx, name).await?;
    tx.commit().await?;
    Ok(())
}

/// Validates and inserts a skill within the caller's transaction, and returns it as it was stored.
pub async fn insert(tx: &mut PgConnection, skill: Skill) -> Result<Skill> {
    let skill = validate_skill(skill)?;
    sqlx::query!(
        "INSERT INTO skills (name, description, body, files, cites_sources)
         SELECT name, description, body, files, cites_sources
         FROM jsonb_populate_record(NULL::skills, $1)",
        Json(&skill) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("skill", &skill.name)))?;
    Ok(skill)
}

/// Saves the skills of a configuration file, each in place of any skill of the same name.
pub async fn declare(
    tx: &mut PgConnection,
    declared: Vec<Skill>,
    unlisted: Unlisted,
) -> Result<()> {
    let locate = |error: Error, index: usize| error.under(&format!("skill[{index}]"));

    let mut skills = Vec::new();
    for (index, skill) in declared.into_iter().enumerate() {
        skills.push(validate_skill(skill).map_err(|error| locate(error, index))?);
    }

    let names: Vec<_> = skills.iter().map(|skill| skill.name.clone()).collect();
    let deletes_unlisted = unlisted == Unlisted::Delete;
    sqlx::query!(
        "DELETE FROM skills WHERE $1 OR name = ANY($2)",
        deletes_unlisted,
        &names
    )
    .execute(&mut *tx)
    .await?;

    for (index, skill) in skills.into_iter().enumerate() {
        insert(tx, skill)
            .await
            .map_err(|error| locate(error, index))?;
    }
    Ok(())
}

/// Returns the skills with the given names, or all skills if `names` is empty.
pub async fn read(connection: &mut PgConnection, names: &[String]) -> Result<Vec<Skill>> {
    let rows = sqlx::query_scalar!(
        r#"SELECT to_jsonb(skills) AS "skill!: Json<Skill>" FROM skills
           WHERE name = ANY($1) OR cardinality($1) = 0 ORDER BY name"#,
        names
    )
    .fetch_all(connection)
    .await?;
    Ok(rows.into_iter().map(|Json(skill)| skill).collect())
}

async fn find(connection: &mut PgConnection, name: &str) -> Result<Skill> {
    let mut found = read(connection, &[name.to_owned()]).await?;
    found.pop().ok_or_else(|| Error::not_found("skill", name))
}

/// Deletes a skill, and returns it.
async fn remove(tx: &mut PgConnection, name: &str) -> Result<Skill> {
    let saved = find(tx, name).await?;
    sqlx::query!("DELETE FROM skills WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}
