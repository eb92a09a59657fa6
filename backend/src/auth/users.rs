//! How the first admin gets a password: a one-time link, a variable, or the command line.

use anyhow::anyhow;
use secrecy::ExposeSecret;
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::token::{self, TokenHash};
use super::{Auth, password};
use crate::error::{Error, Kind, Result};
use crate::{config, field};

pub(super) struct User {
    pub id: Uuid,
    pub name: String,
    has_password: bool,
}

impl Auth {
    /// Gives the token of a set-up link, unless the admin has a password or `WAYPOST_ADMIN_PASSWORD` provides one.
    pub async fn prepare_first_login(&self) -> anyhow::Result<Option<String>> {
        let admin = first_admin(&self.pool).await?;
        if admin.has_password {
            return Ok(None);
        }
        if let Some(password) = config::secret_variable("WAYPOST_ADMIN_PASSWORD") {
            let reset = reset_password(&self.pool, None, password.expose_secret()).await;
            return reset.map(|_| None).map_err(|error| anyhow!("WAYPOST_ADMIN_PASSWORD cannot be used. {error}"));
        }
        let (token, hash) = token::generate("")?;
        sqlx::query!("INSERT INTO setup_links (token_hash, user_id) VALUES ($1, $2)", hash.bytes(), admin.id)
            .execute(&self.pool)
            .await?;
        Ok(Some(token))
    }

    pub async fn awaits_setup(&self) -> Result<bool> {
        Ok(!first_admin(&self.pool).await?.has_password)
    }

    pub async fn require_setup_link(&self, token: &str) -> Result<()> {
        let hash = TokenHash::of(token);
        let link = sqlx::query!("SELECT user_id FROM setup_links WHERE token_hash = $1", hash.bytes());
        link.fetch_optional(&self.pool).await?.map(drop).ok_or_else(spent_link)
    }

    /// Spends a set-up link, and gives the token of a login.
    pub async fn set_up(&self, link: &str, name: &str, password: &str) -> Result<String> {
        self.require_setup_link(link).await?;
        let name = field::name(name, &[])?;
        let password_hash = password::hash(password).await?;
        let link = TokenHash::of(link);
        let mut tx = self.pool.begin().await?;
        let id = sqlx::query_scalar!("DELETE FROM setup_links WHERE token_hash = $1 RETURNING user_id", link.bytes())
            .fetch_optional(&mut *tx)
            .await?
            .ok_or_else(spent_link)?;
        sqlx::query!("UPDATE users SET name = $2 WHERE id = $1", id, name).execute(&mut *tx).await?;
        set_password(&mut tx, id, &password_hash).await?;
        tx.commit().await?;
        self.begin_login(id).await
    }
}

fn spent_link() -> Error {
    Error::new(Kind::Forbidden, "This set-up link has been used, or is not complete.")
}

/// Sets the password of the named user, or else of the first admin, and gives their name.
pub async fn reset_password(pool: &PgPool, name: Option<&str>, password: &str) -> Result<String> {
    let user = match name {
        None => first_admin(pool).await?,
        Some(name) => sqlx::query_as!(
            User,
            r#"SELECT id, name, password_hash IS NOT NULL AS "has_password!" FROM users WHERE lower(name) = lower($1)"#,
            name
        )
        .fetch_optional(pool)
        .await?
        .ok_or_else(|| Error::not_found("user", name))?,
    };
    let password_hash = password::hash(password).await?;
    let mut tx = pool.begin().await?;
    set_password(&mut tx, user.id, &password_hash).await?;
    tx.commit().await?;
    Ok(user.name)
}

/// Also ends every way in that was given out before.
async fn set_password(tx: &mut PgConnection, id: Uuid, password_hash: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH logins AS (DELETE FROM logins WHERE user_id = $1), links AS (DELETE FROM setup_links WHERE user_id = $1)
         UPDATE users SET password_hash = $2 WHERE id = $1",
        id,
        password_hash
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub(super) async fn first_admin(pool: &PgPool) -> sqlx::Result<User> {
    sqlx::query_as!(
        User,
        r#"SELECT id, name, password_hash IS NOT NULL AS "has_password!" FROM users
           WHERE role = 'admin' ORDER BY created_at LIMIT 1"#
    )
    .fetch_one(pool)
    .await
}
