//! Adds, changes and deletes the checks behind `status`.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{Check, CheckKind};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor, Change};
use waypost_store::secrets::SecretRef;

use super::{Tools, web};

const MAX_CHECKS: usize = 100;
const MAX_CHARS: usize = 4000;

impl Tools {
    pub async fn checks(&self) -> Result<Vec<Check>> {
        Ok(read(&mut *self.pool.acquire().await?).await?)
    }

    pub async fn check(&self, name: &str) -> Result<Check> {
        named(self.checks().await?, name)
    }

    /// It is not tried first: a check is most wanted for what is down.
    pub async fn add_check(&self, by: &Actor, sent: Check) -> Result<Check> {
        let mut tx = db::configure(&self.pool, by).await?;
        if read(&mut tx).await?.len() >= MAX_CHECKS {
            return Err(Error::conflict(format!(
                "There can be at most {MAX_CHECKS} checks."
            )));
        }
        insert(tx, sent).await
    }

    pub async fn change_check(
        &self,
        by: &Actor,
        name: &str,
        edit: impl FnOnce(&Check) -> Result<Check>,
    ) -> Result<Check> {
        let mut tx = db::configure(&self.pool, by).await?;
        let saved = take(&mut tx, name).await?;
        insert(tx, edit(&saved)?).await
    }

    pub async fn delete_check(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        take(&mut tx, name).await?;
        Ok(tx.commit().await?)
    }
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<Vec<Check>> {
    let checks = sqlx::query_scalar!(
        r#"SELECT settings AS "check: Json<Check>" FROM checks ORDER BY lower(name)"#
    );
    Ok(checks
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(|check| check.0)
        .collect())
}

fn named(checks: Vec<Check>, name: &str) -> Result<Check> {
    checks
        .into_iter()
        .find(|check| check.name == name)
        .ok_or_else(|| Error::not_found("check", name))
}

async fn take(tx: &mut PgConnection, name: &str) -> Result<Check> {
    let saved = named(read(tx).await?, name)?;
    sqlx::query!("DELETE FROM checks WHERE name = $1", name)
        .execute(tx)
        .await?;
    Ok(saved)
}

async fn insert(mut tx: Change, sent: Check) -> Result<Check> {
    let check = checked(sent)?;
    sqlx::query!(
        "INSERT INTO checks (name, settings) VALUES ($1, $2)",
        check.name,
        Json(&check) as _
    )
    .execute(&mut *tx)
    .await
    .on_constraints(|_| Some(Error::name_taken("check", &check.name)))?;
    tx.commit().await?;
    Ok(check)
}

pub(super) fn checked(
    Check {
        name,
        kind,
        target,
        query,
        credential_ref,
    }: Check,
) -> Result<Check> {
    let (name, typed) = (
        field::name(&name, &["validate"])?,
        field::text("target", &target, MAX_CHARS)?,
    );
    let target = match kind {
        CheckKind::Http | CheckKind::Prometheus => field::web_address("target", &typed)?.into(),
        CheckKind::Tcp => web::host_and_port(&typed)
            .filter(|host| {
                host.rsplit_once(':')
                    .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
            })
            .ok_or_else(|| {
                Error::invalid("target", "Give a host and a port, such as nas.lan:22.")
            })?,
        CheckKind::Disk if typed.is_empty() => "/".to_owned(),
        CheckKind::Disk if typed.starts_with('/') => typed,
        CheckKind::Disk => {
            return Err(Error::invalid(
                "target",
                "Give a folder's whole path, beginning with /.",
            ));
        }
        CheckKind::Memory => String::new(),
    };
    let query = if kind == CheckKind::Prometheus {
        field::text("query", &query, MAX_CHARS)?
    } else {
        String::new()
    };
    if kind == CheckKind::Prometheus && query.is_empty() {
        return Err(field::missing("query"));
    }
    let credential_ref =
        credential_ref.filter(|_| matches!(kind, CheckKind::Http | CheckKind::Prometheus));
    let credential_ref = SecretRef::of_field("credential_ref", credential_ref.as_deref())?;
    Ok(Check {
        name,
        kind,
        target,
        query,
        credential_ref,
    })
}
