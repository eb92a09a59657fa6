//! How a person gets a password: a one-time link, a variable, the command line, or the one they had.

use std::net::IpAddr;

use anyhow::anyhow;
use secrecy::ExposeSecret;
use sqlx::{PgConnection, PgExecutor, PgPool};
use uuid::Uuid;
use waypost_api::{NewPassword, Usd};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_core::{config, field};

use super::token::{self, TokenHash};
use super::{Auth, Caller, members, notices, password};
use crate::db::{self, Actor};

pub(super) struct User {
    pub id: Uuid,
    pub name: String,
    pub cap_usd: Option<Usd>,
    has_password: bool,
}

/// A link that works.
pub struct SetupLink {
    user_id: Uuid,
    pub name: String,
    /// Whether the server printed it for the first admin, who also chooses their name.
    pub is_first: bool,
}

impl Auth {
    /// Gives the token of a set-up link, unless the admin has a password or `WAYPOST_ADMIN_PASSWORD` provides one.
    pub async fn prepare_first_login(&self) -> anyhow::Result<Option<String>> {
        const VARIABLE: &str = "WAYPOST_ADMIN_PASSWORD";
        let admin = first_admin(&self.pool).await?;
        if admin.has_password {
            return Ok(None);
        }
        if let Some(password) = config::secret_variable(VARIABLE) {
            let reset = reset_password(
                &self.pool,
                &Actor::operator(VARIABLE),
                None,
                password.expose_secret(),
            )
            .await;
            return reset
                .map(|_| None)
                .map_err(|error| anyhow!("{VARIABLE} cannot be used. {error}"));
        }
        let (token, hash) = token::generate("")?;
        sqlx::query!(
            "INSERT INTO setup_links (token_hash, user_id) VALUES ($1, $2)",
            hash.bytes(),
            admin.id
        )
        .execute(&self.pool)
        .await?;
        Ok(Some(token))
    }

    /// Whether nobody has a password yet.
    pub async fn awaits_setup(&self) -> Result<bool> {
        let none = sqlx::query_scalar!(r#"SELECT count(password_hash) = 0 AS "none!" FROM users"#);
        Ok(none.fetch_one(&self.pool).await?)
    }

    pub async fn setup_link(&self, token: &str) -> Result<SetupLink> {
        find_link(&self.pool, token).await
    }

    /// Spends a set-up link, and gives the token of a login.
    pub async fn set_up(&self, token: &str, name: &str, password: &str) -> Result<String> {
        let link = self.setup_link(token).await?;
        let name = if link.is_first {
            field::name(name, &[])?
        } else {
            link.name
        };
        let password_hash = password::hash(password).await?;
        let actor = Actor {
            who: name.clone(),
            via: Some("a set-up link".to_owned()),
        };
        let mut change = db::configure(&self.pool, &actor).await?;
        let id = find_link(&mut *change, token).await?.user_id;
        let rename = sqlx::query!("UPDATE users SET name = $2 WHERE id = $1", id, name);
        rename
            .execute(&mut *change)
            .await
            .on_constraints(members::name_taken(&name))?;
        set_password(&mut change, id, &password_hash, None).await?;
        notices::link_used(&mut change, &TokenHash::of(token)).await?;
        self.commit(change).await?;
        self.begin_login(id).await
    }

    /// Ends the caller's other logins.
    pub async fn change_password(
        &self,
        caller: &Caller,
        from: IpAddr,
        new: NewPassword,
    ) -> Result<()> {
        self.throttle.admit(from, &caller.name)?;
        let hash = sqlx::query_scalar!("SELECT password_hash FROM users WHERE id = $1", caller.id);
        if !password::verify(
            new.current_password.expose(),
            hash.fetch_one(&self.pool).await?,
        )
        .await?
        {
            return Err(Error::invalid(
                "current_password",
                "That is not your current password.",
            ));
        }
        let password_hash = password::hash(new.password.expose()).await?;
        let mut change = db::configure(&self.pool, &caller.actor()).await?;
        set_password(&mut change, caller.id, &password_hash, caller.login()).await?;
        Ok(change.commit().await?)
    }
}

async fn find_link(executor: impl PgExecutor<'_>, token: &str) -> Result<SetupLink> {
    let hash = TokenHash::of(token);
    let link = sqlx::query_as!(
        SetupLink,
        r#"SELECT user_id, name, expires_at IS NULL AS "is_first!" FROM setup_links JOIN users ON id = user_id
           WHERE token_hash = $1 AND enabled AND (expires_at > now()) IS NOT false"#,
        hash.bytes()
    );
    let spent = || {
        Error::new(
            Kind::Forbidden,
            "This set-up link has been used, has expired, or is not complete.",
        )
    };
    link.fetch_optional(executor).await?.ok_or_else(spent)
}

/// Sets the password of the named user, or else of the first admin, and gives their name.
pub async fn reset_password(
    pool: &PgPool,
    by: &Actor,
    name: Option<&str>,
    password: &str,
) -> Result<String> {
    let (id, name) = match name {
        None => first_admin(pool)
            .await
            .map(|admin| (admin.id, admin.name))?,
        Some(name) => sqlx::query!(
            "SELECT id, name FROM users WHERE lower(name) = lower($1)",
            name
        )
        .map(|user| (user.id, user.name))
        .fetch_optional(pool)
        .await?
        .ok_or_else(|| Error::not_found("user", name))?,
    };
    let password_hash = password::hash(password).await?;
    let mut change = db::configure(pool, by).await?;
    set_password(&mut change, id, &password_hash, None).await?;
    change.commit().await?;
    Ok(name)
}

/// Also ends every link that was given out before, and every login but `kept`.
async fn set_password(
    tx: &mut PgConnection,
    id: Uuid,
    password_hash: &str,
    kept: Option<&[u8]>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH logins AS (DELETE FROM logins WHERE user_id = $1 AND token_hash IS DISTINCT FROM $3),
              links AS (DELETE FROM setup_links WHERE user_id = $1)
         UPDATE users SET password_hash = $2, password_set_at = now() WHERE id = $1",
        id,
        password_hash,
        kept
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub(super) async fn first_admin(executor: impl PgExecutor<'_>) -> sqlx::Result<User> {
    sqlx::query_as!(
        User,
        r#"SELECT id, name, cap_usd AS "cap_usd: _", password_hash IS NOT NULL AS "has_password!" FROM users
           WHERE role = 'admin' ORDER BY created_at LIMIT 1"#
    )
    .fetch_one(executor)
    .await
}
