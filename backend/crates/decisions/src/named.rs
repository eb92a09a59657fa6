//! Named decisions: questions with their options and thresholds, kept for callers to use by name.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{NO, NamedDecision, YES};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_protocols::{MAX_OPTIONS, Question};
use waypost_store::db::{self, Actor};

use super::Decisions;
use super::settings::require_threshold;

const MAX_TEXT_CHARS: usize = 10_000;
const MAX_OPTION_CHARS: usize = 256;

impl Decisions {
    pub async fn list_named(&self) -> Result<Vec<NamedDecision>> {
        let all = sqlx::query_scalar!(
            r#"SELECT settings AS "settings: Json<NamedDecision>" FROM named_decisions ORDER BY lower(name)"#
        );
        Ok(all
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|one| one.0)
            .collect())
    }

    pub async fn named(&self, name: &str) -> Result<NamedDecision> {
        find(&mut *self.pool.acquire().await?, name).await
    }

    pub async fn add_named(&self, by: &Actor, sent: NamedDecision) -> Result<NamedDecision> {
        let mut tx = db::configure(&self.pool, by).await?;
        let decision = insert(&mut tx, sent).await?;
        Ok(tx.commit().await.map(|()| decision)?)
    }

    pub async fn change_named(
        &self,
        by: &Actor,
        name: &str,
        edit: impl FnOnce(&NamedDecision) -> Result<NamedDecision>,
    ) -> Result<NamedDecision> {
        let mut tx = db::configure(&self.pool, by).await?;
        let changed = edit(&take(&mut tx, name).await?)?;
        let decision = insert(&mut tx, changed).await?;
        Ok(tx.commit().await.map(|()| decision)?)
    }

    pub async fn delete_named(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        take(&mut tx, name).await?;
        Ok(tx.commit().await?)
    }
}

/// A name that is taken stays with what has it.
pub async fn insert_starter(tx: &mut PgConnection, starter: NamedDecision) -> Result<()> {
    if find(tx, &starter.name).await.is_err() {
        insert(tx, starter).await?;
    }
    Ok(())
}

pub(super) fn checked(mut sent: NamedDecision) -> Result<NamedDecision> {
    sent.name = field::name(&sent.name, &[])?;
    sent.description = field::text("description", &sent.description, MAX_TEXT_CHARS)?;
    sent.question = field::text("question", &sent.question, MAX_TEXT_CHARS)?;
    if sent.question.is_empty() {
        return Err(Error::invalid("question", "Write the question."));
    } else if sent.options.len() == 1 || sent.options.len() > MAX_OPTIONS {
        return Err(Error::invalid(
            "options",
            format!("Give 2 to {MAX_OPTIONS} options, or none for yes and no."),
        ));
    }
    for (at, mut option) in std::mem::take(&mut sent.options).into_iter().enumerate() {
        let path = format!("options[{at}]");
        option.name = field::text(&path, &option.name, MAX_OPTION_CHARS)?;
        option.description = field::text(&path, &option.description, MAX_TEXT_CHARS)?;
        if option.name.is_empty() {
            return Err(Error::invalid(
                path,
                format!("Option {} has no name.", at + 1),
            ));
        } else if sent.options.iter().any(|other| other.name == option.name) {
            return Err(Error::invalid(
                path,
                format!("The option “{}” is listed twice.", option.name),
            ));
        }
        sent.options.push(option);
    }
    let names: Vec<_> = question(&sent)
        .options
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    sent.go_ahead = sent
        .go_ahead
        .map(|typed| option_named("go_ahead", &names, &typed))
        .transpose()?;
    sent.threshold
        .map(|threshold| require_threshold("threshold", threshold))
        .transpose()?;
    Ok(sent)
}

pub(super) fn question(decision: &NamedDecision) -> Question {
    match &decision.options[..] {
        [] => Question::noul(&decision.name, &decision.question),
        all => Question::choice(
            &decision.name,
            &decision.question,
            all.iter()
                .map(|one| (one.name.clone(), one.description.clone())),
        ),
    }
}

/// In any case, and with true and false for yes and no.
pub fn option_named(field: &str, options: &[String], typed: &str) -> Result<String> {
    let lower = typed.trim().to_lowercase();
    let alias = [("true", YES), ("false", NO)]
        .into_iter()
        .find(|(word, _)| *word == lower)
        .map(|(_, option)| option);
    let found = options.iter().find(|option| *option == typed);
    let found = found.or_else(|| {
        options
            .iter()
            .find(|option| option.to_lowercase() == lower || Some(option.as_str()) == alias)
    });
    let unknown = || {
        format!(
            "“{field}” must be one of: {}.",
            field::excerpt(&options.join(", "), 300)
        )
    };
    found
        .cloned()
        .ok_or_else(|| Error::invalid(field, unknown()))
}

async fn find(connection: &mut PgConnection, name: &str) -> Result<NamedDecision> {
    let found = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<NamedDecision>" FROM named_decisions WHERE lower(name) = lower($1)"#,
        name
    );
    found
        .fetch_optional(connection)
        .await?
        .map(|found| found.0)
        .ok_or_else(|| Error::not_found("named decision", name))
}

async fn take(tx: &mut PgConnection, name: &str) -> Result<NamedDecision> {
    let saved = find(tx, name).await?;
    sqlx::query!("DELETE FROM named_decisions WHERE name = $1", saved.name)
        .execute(tx)
        .await?;
    Ok(saved)
}

async fn insert(tx: &mut PgConnection, sent: NamedDecision) -> Result<NamedDecision> {
    let decision = checked(sent)?;
    sqlx::query!(
        "INSERT INTO named_decisions VALUES ($1, $2)",
        decision.name,
        Json(&decision) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("named decision", &decision.name)))?;
    Ok(decision)
}
