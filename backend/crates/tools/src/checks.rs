//! Adds, changes and deletes the checks that the `status` tool runs.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{Check, CheckKind};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor};
use waypost_store::secrets::SecretRef;

use crate::service::Tools;
use crate::web;

const MAX_CHECKS: usize = 100;
const MAX_FIELD_CHARS: usize = 4000;

impl Tools {
    pub async fn checks(&self) -> Result<Vec<Check>> {
        let mut connection = self.pool.acquire().await?;
        Ok(read_checks(&mut connection).await?)
    }

    pub async fn check(&self, name: &str) -> Result<Check> {
        find_check(self.checks().await?, name)
    }

    /// Saves a check without trying it first, because a check matters most for what is down.
    pub async fn add_check(&self, actor: &Actor, check: Check) -> Result<Check> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        if read_checks(&mut tx).await?.len() >= MAX_CHECKS {
            let message = format!("There can be at most {MAX_CHECKS} checks.");
            return Err(Error::conflict(message));
        }
        let check = insert_check(&mut tx, check).await?;
        tx.commit().await?;
        Ok(check)
    }

    pub async fn change_check(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl FnOnce(&Check) -> Result<Check>,
    ) -> Result<Check> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = remove_check(&mut tx, name).await?;
        let check = insert_check(&mut tx, edit(&saved)?).await?;
        tx.commit().await?;
        Ok(check)
    }

    pub async fn delete_check(&self, actor: &Actor, name: &str) -> Result<()> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        remove_check(&mut tx, name).await?;
        tx.commit().await?;
        Ok(())
    }
}

async fn read_checks(connection: &mut PgConnection) -> sqlx::Result<Vec<Check>> {
    let rows = sqlx::query_scalar!(
        r#"SELECT settings AS "check: Json<Check>" FROM checks ORDER BY lower(name)"#
    )
    .fetch_all(connection)
    .await?;
    Ok(rows.into_iter().map(|Json(check)| check).collect())
}

fn find_check(checks: Vec<Check>, name: &str) -> Result<Check> {
    checks
        .into_iter()
        .find(|check| check.name == name)
        .ok_or_else(|| Error::not_found("check", name))
}

/// Deletes a check, and returns it.
async fn remove_check(tx: &mut PgConnection, name: &str) -> Result<Check> {
    let saved = find_check(read_checks(tx).await?, name)?;
    sqlx::query!("DELETE FROM checks WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}

async fn insert_check(tx: &mut PgConnection, check: Check) -> Result<Check> {
    let check = validate_check(check)?;
    sqlx::query!(
        "INSERT INTO checks (name, settings) VALUES ($1, $2)",
        check.name,
        Json(&check) as _
    )
    .execute(tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("check", &check.name)))?;
    Ok(check)
}

/// Validates a check, and clears the fields that its kind does not use.
pub(crate) fn validate_check(check: Check) -> Result<Check> {
    let kind = check.kind;
    let name = field::name(&check.name, &["validate"])?;
    let target = validate_target(kind, &check.target)?;

    let mut query = String::new();
    if kind == CheckKind::Prometheus {
        query = field::text("query", &check.query, MAX_FIELD_CHARS)?;
        if query.is_empty() {
            return Err(field::missing("query"));
        }
    }

    let credential_ref = match kind {
        CheckKind::Http | CheckKind::Prometheus => {
            SecretRef::of_field("credential_ref", check.credential_ref.as_deref())?
        }
        CheckKind::Tcp | CheckKind::Disk | CheckKind::Memory => None,
    };

    Ok(Check {
        name,
        kind,
        target,
        query,
        credential_ref,
    })
}

fn validate_target(kind: CheckKind, target: &str) -> Result<String> {
    let target = field::text("target", target, MAX_FIELD_CHARS)?;
    let invalid = |message: &str| Err(Error::invalid("target", message));
    match kind {
        CheckKind::Http | CheckKind::Prometheus => {
            Ok(field::web_address("target", &target)?.into())
        }
        CheckKind::Tcp => match web::normalize_host(&target) {
            Some(host) if web::port_of(&host).is_some() => Ok(host),
            _ => invalid("Give a host and a port, such as nas.lan:22."),
        },
        CheckKind::Disk if target.is_empty() => Ok("/".to_owned()),
        CheckKind::Disk if target.starts_with('/') => Ok(target),
        CheckKind::Disk => invalid("Give a folder's whole path, beginning with /."),
        CheckKind::Memory => Ok(String::new()),
    }
}
