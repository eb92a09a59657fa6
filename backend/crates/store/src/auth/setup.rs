//! Makes and redeems set-up links, with which a person chooses their password. A link works once.
//!
//! The server prints one for the first admin, and that one never expires. Admins make the others,
//! as invitations.

use anyhow::anyhow;
use chrono::{TimeDelta, Utc};
use secrecy::ExposeSecret;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;
use waypost_api::Invitation;
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_core::{config, field};

use super::caller::Caller;
use super::service::Auth;
use super::token::{Token, TokenHash};
use super::{notices, password_hash, passwords, users};
use crate::db::{self, Actor};

const ADMIN_PASSWORD_VARIABLE: &str = "WAYPOST_ADMIN_PASSWORD";
const INVITATION_LIFETIME: TimeDelta = TimeDelta::days(7);

/// A set-up link that is still valid.
pub struct SetupLink {
    user_id: Uuid,
    pub name: String,
    /// Whether the server printed the link for the first admin, who also chooses their name.
    pub is_first: bool,
}

impl Auth {
    /// Makes sure that the first admin can log in, and returns the token of a set-up link if they
    /// need one. They need none if they have a password, or if `WAYPOST_ADMIN_PASSWORD` gives one.
    pub async fn prepare_first_login(&self) -> anyhow::Result<Option<String>> {
        let admin = users::first_admin(&self.pool).await?;
        if admin.has_password {
            return Ok(None);
        }

        if let Some(password) = config::secret_variable(ADMIN_PASSWORD_VARIABLE) {
            let actor = Actor::operator(ADMIN_PASSWORD_VARIABLE);
            passwords::reset_password(&self.pool, &actor, None, password.expose_secret())
                .await
                .map_err(|error| anyhow!("{ADMIN_PASSWORD_VARIABLE} cannot be used. {error}"))?;
            return Ok(None);
        }

        let token = Token::generate()?;
        sqlx::query!(
            "INSERT INTO setup_links (token_hash, user_id) VALUES ($1, $2)",
            token.hash.bytes(),
            admin.id
        )
        .execute(&self.pool)
        .await?;
        Ok(Some(token.text))
    }

    /// Returns whether nobody has a password yet.
    pub async fn awaits_setup(&self) -> Result<bool> {
        let nobody_has_password =
            sqlx::query_scalar!(r#"SELECT count(password_hash) = 0 AS "none!" FROM users"#)
                .fetch_one(&self.pool)
                .await?;
        Ok(nobody_has_password)
    }

    /// Looks up a set-up link without using it up.
    pub async fn setup_link(&self, token: &str) -> Result<SetupLink> {
        find_link(&self.pool, token).await
    }

    /// Uses up a set-up link to set a password, and returns the token of a new login. `name` counts
    /// only for the first admin.
    pub async fn set_up(&self, token: &str, name: &str, password: &str) -> Result<String> {
        let link = find_link(&self.pool, token).await?;
        let name = if link.is_first {
            field::name(name, &[])?
        } else {
            link.name
        };
        let new_hash = password_hash::hash(password).await?;

        let actor = Actor {
            who: name.clone(),
            via: Some("a set-up link".to_owned()),
        };
        let mut change = db::begin_change(&self.pool, &actor).await?;
        // The link is read again under the lock, since another request may have used it meanwhile.
        let user_id = find_link(&mut *change, token).await?.user_id;
        sqlx::query!("UPDATE users SET name = $2 WHERE id = $1", user_id, name)
            .execute(&mut *change)
            .await
            .on_constraints(|constraint| users::name_conflict(constraint, &name))?;
        passwords::store_hash(&mut change, user_id, &new_hash, None).await?;
        notices::record_link_used(&mut change, &TokenHash::of(token)).await?;
        self.commit_and_reload(change).await?;

        self.start_login(user_id).await
    }
}

/// Makes a set-up link for a member, in place of any earlier one.
pub(super) async fn create_invitation(
    tx: &mut PgConnection,
    admin: &Caller,
    user_id: Uuid,
    address: &str,
) -> Result<Invitation> {
    let token = Token::generate()?;
    let expires_at = Utc::now() + INVITATION_LIFETIME;
    sqlx::query!(
        "WITH earlier AS (DELETE FROM setup_links WHERE user_id = $2)
         INSERT INTO setup_links (token_hash, user_id, expires_at) VALUES ($1, $2, $3)",
        token.hash.bytes(),
        user_id,
        expires_at
    )
    .execute(&mut *tx)
    .await?;
    notices::record_link_made(tx, user_id, &token.hash, admin).await?;

    Ok(Invitation {
        id: user_id,
        link: format!("{address}/setup?token={}", token.text),
        expires_at,
    })
}

async fn find_link(executor: impl PgExecutor<'_>, token: &str) -> Result<SetupLink> {
    let hash = TokenHash::of(token);
    let link = sqlx::query_as!(
        SetupLink,
        r#"SELECT user_id, name, expires_at IS NULL AS "is_first!"
           FROM setup_links JOIN users ON id = user_id
           WHERE token_hash = $1 AND enabled AND (expires_at > now()) IS NOT false"#,
        hash.bytes()
    )
    .fetch_optional(executor)
    .await?;
    link.ok_or_else(|| {
        let message = "This set-up link has been used, has expired, or is not complete.";
        Error::new(Kind::Forbidden, message)
    })
}
