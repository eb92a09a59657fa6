//! The audit trail. It is the difference that a change makes to the `configuration` view, so no feature can forget it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use waypost_api::{AuditAction, AuditEntry, Difference, FieldChange, Page};
use waypost_core::error::Result;

/// Who makes a change, and with what if not a login.
#[derive(Clone)]
pub struct Actor {
    pub who: String,
    pub via: Option<String>,
}

type State = Map<String, Value>;

/// The name and state of each object, by its kind and id.
pub(super) struct Configuration(BTreeMap<(String, String), (String, State)>);

impl Actor {
    /// Whoever can reach the database without logging in.
    pub fn operator(via: &str) -> Self {
        Self {
            who: "The operator".to_owned(),
            via: Some(via.to_owned()),
        }
    }
}

impl Configuration {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let rows = sqlx::query!(
            r#"SELECT kind AS "kind!", id AS "id!", name AS "name!", state AS "state!: Json<State>" FROM configuration"#
        );
        let rows = rows.fetch_all(connection).await?;
        Ok(Self(
            rows.into_iter()
                .map(|row| ((row.kind, row.id), (row.name, row.state.0)))
                .collect(),
        ))
    }

    /// One for each object that is no longer as it was.
    pub fn differences(&self, now: &Self) -> Vec<Difference> {
        let nothing = State::new();
        let differing = self
            .0
            .keys()
            .chain(now.0.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|object| {
                let (action, name, changes) = match (self.0.get(object), now.0.get(object)) {
                    (None, Some((name, after))) => {
                        (AuditAction::Added, name, changes(&nothing, after))
                    }
                    (Some((name, before)), None) => {
                        (AuditAction::Removed, name, changes(before, &nothing))
                    }
                    (Some((_, before)), Some((name, after))) if before != after => {
                        (AuditAction::Changed, name, changes(before, after))
                    }
                    _ => return None,
                };
                Some(Difference {
                    action,
                    kind: object.0.clone(),
                    name: name.clone(),
                    changes,
                })
            });
        differing.collect()
    }
}

pub(super) async fn record(
    tx: &mut PgConnection,
    by: &Actor,
    differences: Vec<Difference>,
) -> sqlx::Result<()> {
    for Difference {
        action,
        kind,
        name,
        changes,
    } in differences
    {
        sqlx::query!(
            "INSERT INTO audit (who, via, action, kind, name, changes) VALUES ($1, $2, $3, $4, $5, $6)",
            by.who,
            by.via,
            action as _,
            kind,
            name,
            Json(changes) as _
        )
        .execute(&mut *tx)
        .await?;
    }
    Ok(())
}

fn changes(before: &State, after: &State) -> Vec<FieldChange> {
    let fields: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let all = fields.into_iter().map(|field| {
        let [before, after] =
            [before, after].map(|state| state.get(field).cloned().unwrap_or_default());
        FieldChange {
            field: field.clone(),
            before,
            after,
        }
    });
    all.filter(|change| change.before != change.after).collect()
}

/// Newest first.
pub async fn list(
    pool: &PgPool,
    kind: Option<&str>,
    cursor: Option<&str>,
    limit: usize,
) -> Result<Page<AuditEntry>> {
    let before = cursor
        .map(str::parse)
        .transpose()
        .map_err(|_| super::bad_cursor())?;
    let entries = sqlx::query_scalar!(
        r#"SELECT to_jsonb(audit) AS "entry!: Json<AuditEntry>" FROM audit
           WHERE id < $1 AND ($2::text IS NULL OR kind = $2) ORDER BY id DESC LIMIT $3"#,
        before.unwrap_or(i64::MAX),
        kind,
        limit as i64 + 1
    );
    let entries = entries
        .fetch_all(pool)
        .await?
        .into_iter()
        .map(|entry| entry.0)
        .collect();
    Ok(super::page(entries, limit, |entry| entry.id.to_string()))
}
