//! The queries on the `users` table that several modules share.

use sqlx::PgExecutor;
use uuid::Uuid;
use waypost_api::Usd;
use waypost_core::error::{Error, Result};

pub(super) struct User {
    pub id: Uuid,
    pub name: String,
    pub cap_usd: Option<Usd>,
    pub has_password: bool,
}

/// Returns the oldest admin. There always is one, because it cannot be demoted or removed.
pub(super) async fn first_admin(executor: impl PgExecutor<'_>) -> sqlx::Result<User> {
    sqlx::query_as!(
        User,
        r#"SELECT id, name, cap_usd AS "cap_usd: _", password_hash IS NOT NULL AS "has_password!"
           FROM users
           WHERE role = 'admin'
           ORDER BY created_at
           LIMIT 1"#
    )
    .fetch_one(executor)
    .await
}

/// Finds a user by their name, in any case.
pub(super) async fn by_name(executor: impl PgExecutor<'_>, name: &str) -> Result<User> {
    let user = sqlx::query_as!(
        User,
        r#"SELECT id, name, cap_usd AS "cap_usd: _", password_hash IS NOT NULL AS "has_password!"
           FROM users
           WHERE lower(name) = lower($1)"#,
        name
    )
    .fetch_optional(executor)
    .await?;
    user.ok_or_else(|| Error::not_found("user", name))
}

/// Returns the error for a violated constraint, if it is the one that keeps names unique.
pub(super) fn name_conflict(constraint: &str, name: &str) -> Option<Error> {
    match constraint {
        "users_name_unique" => Some(Error::name_taken("member", name)),
        _ => None,
    }
}
