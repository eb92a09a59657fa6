//! Stores named decisions. Each is a question with its options and its threshold, which callers
//! can use by name.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{DecisionOption, NO, NamedDecision, YES};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_protocols::{MAX_OPTIONS, Question};
use waypost_store::db::{self, Actor};

use crate::service::Decisions;
use crate::settings::require_threshold;

const MAX_TEXT_CHARS: usize = 10_000;
const MAX_OPTION_CHARS: usize = 256;
/// An error repeats at most this much of a list of options.
const MAX_QUOTED_OPTIONS_CHARS: usize = 300;

impl Decisions {
    pub async fn list_named(&self) -> Result<Vec<NamedDecision>> {
        let rows = sqlx::query_scalar!(
            r#"SELECT settings AS "settings: Json<NamedDecision>" FROM named_decisions
               ORDER BY lower(name)"#
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(rows.into_iter().map(|Json(decision)| decision).collect())
    }

    pub async fn named(&self, name: &str) -> Result<NamedDecision> {
        let mut connection = self.pool.acquire().await?;
        find(&mut connection, name).await
    }

    pub async fn add_named(&self, actor: &Actor, decision: NamedDecision) -> Result<NamedDecision> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        let decision = insert(&mut tx, decision).await?;
        tx.commit().await?;
        Ok(decision)
    }

    pub async fn change_named(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl FnOnce(&NamedDecision) -> Result<NamedDecision>,
    ) -> Result<NamedDecision> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = remove(&mut tx, name).await?;
        let decision = insert(&mut tx, edit(&saved)?).await?;
        tx.commit().await?;
        Ok(decision)
    }

    pub async fn delete_named(&self, actor: &Actor, name: &str) -> Result<()> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        remove(&mut tx, name).await?;
        tx.commit().await?;
        Ok(())
    }
}

/// Inserts one of the decisions that ship with Waypost, unless its name is taken.
pub async fn insert_starter(tx: &mut PgConnection, starter: NamedDecision) -> Result<()> {
    if find(tx, &starter.name).await.is_err() {
        insert(tx, starter).await?;
    }
    Ok(())
}

/// Checks a decision, and returns it in the form in which it is stored.
pub(crate) fn validate_decision(mut decision: NamedDecision) -> Result<NamedDecision> {
    decision.name = field::name(&decision.name, &[])?;
    decision.description = field::text("description", &decision.description, MAX_TEXT_CHARS)?;
    decision.question = field::text("question", &decision.question, MAX_TEXT_CHARS)?;
    if decision.question.is_empty() {
        return Err(Error::invalid("question", "Write the question."));
    }
    decision.options = validate_options(decision.options)?;

    if let Some(typed) = &decision.go_ahead {
        let names = option_names(&to_question(&decision));
        decision.go_ahead = Some(find_option("go_ahead", &names, typed)?);
    }
    if let Some(threshold) = decision.threshold {
        require_threshold("threshold", threshold)?;
    }
    Ok(decision)
}

fn validate_options(options: Vec<DecisionOption>) -> Result<Vec<DecisionOption>> {
    if options.len() == 1 || options.len() > MAX_OPTIONS {
        let message = format!("Give 2 to {MAX_OPTIONS} options, or none for yes and no.");
        return Err(Error::invalid("options", message));
    }

    let mut valid: Vec<DecisionOption> = Vec::new();
    for (index, mut option) in options.into_iter().enumerate() {
        let path = format!("options[{index}]");
        option.name = field::text(&path, &option.name, MAX_OPTION_CHARS)?;
        option.description = field::text(&path, &option.description, MAX_TEXT_CHARS)?;
        if option.name.is_empty() {
            let message = format!("Option {} has no name.", index + 1);
            return Err(Error::invalid(path, message));
        }
        if valid.iter().any(|other| other.name == option.name) {
            let message = format!("The option “{}” is listed twice.", option.name);
            return Err(Error::invalid(path, message));
        }
        valid.push(option);
    }
    Ok(valid)
}

/// Returns the question that the model is asked. Without options, it is a yes-or-no question.
pub(crate) fn to_question(decision: &NamedDecision) -> Question {
    if decision.options.is_empty() {
        return Question::noul(&decision.name, &decision.question);
    }
    let options = decision
        .options
        .iter()
        .map(|option| (option.name.clone(), option.description.clone()));
    Question::choice(&decision.name, &decision.question, options)
}

pub(crate) fn option_names(question: &Question) -> Vec<String> {
    question
        .options
        .iter()
        .map(|(name, _)| name.clone())
        .collect()
}

/// Returns the option that `typed` means, or an error that blames `field`. An exact match comes
/// first. Otherwise case is ignored, and `true` and `false` stand for yes and no.
pub fn find_option(field: &str, options: &[String], typed: &str) -> Result<String> {
    if let Some(exact) = options.iter().find(|option| *option == typed) {
        return Ok(exact.clone());
    }

    let lowercase = typed.trim().to_lowercase();
    let alias = match lowercase.as_str() {
        "true" => Some(YES),
        "false" => Some(NO),
        _ => None,
    };
    for option in options {
        if option.to_lowercase() == lowercase || Some(option.as_str()) == alias {
            return Ok(option.clone());
        }
    }

    let list = field::excerpt(&options.join(", "), MAX_QUOTED_OPTIONS_CHARS);
    let message = format!("“{field}” must be one of: {list}.");
    Err(Error::invalid(field, message))
}

async fn find(connection: &mut PgConnection, name: &str) -> Result<NamedDecision> {
    let Json(decision) = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<NamedDecision>" FROM named_decisions
           WHERE lower(name) = lower($1)"#,
        name
    )
    .fetch_optional(connection)
    .await?
    .ok_or_else(|| Error::not_found("named decision", name))?;
    Ok(decision)
}

/// Deletes a decision, and returns it.
async fn remove(tx: &mut PgConnection, name: &str) -> Result<NamedDecision> {
    let saved = find(tx, name).await?;
    sqlx::query!("DELETE FROM named_decisions WHERE name = $1", saved.name)
        .execute(tx)
        .await?;
    Ok(saved)
}

async fn insert(tx: &mut PgConnection, decision: NamedDecision) -> Result<NamedDecision> {
    let decision = validate_decision(decision)?;
    sqlx::query!(
        "INSERT INTO named_decisions (name, settings) VALUES ($1, $2)",
        decision.name,
        Json(&decision) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("named decision", &decision.name)))?;
    Ok(decision)
}
