//! Changes a password, for its owner or for the server's operator.

use std::net::IpAddr;

use sqlx::{PgConnection, PgPool};
use uuid::Uuid;
use waypost_api::NewPassword;
use waypost_core::error::{Error, Result};

use super::caller::Caller;
use super::service::Auth;
use super::{password_hash, users};
use crate::db::{self, Actor};

impl Auth {
    /// Changes the caller's password if they give the current one, and ends their other logins.
    pub async fn change_password(
        &self,
        caller: &Caller,
        client_ip: IpAddr,
        request: NewPassword,
    ) -> Result<()> {
        self.throttle.check(client_ip, &caller.name)?;
        let current_hash =
            sqlx::query_scalar!("SELECT password_hash FROM users WHERE id = $1", caller.id)
                .fetch_one(&self.pool)
                .await?;
        if !password_hash::verify(request.current_password.expose(), current_hash).await? {
            let message = "That is not your current password.";
            return Err(Error::invalid("current_password", message));
        }

        let new_hash = password_hash::hash(request.password.expose()).await?;
        let mut change = db::begin_change(&self.pool, &caller.actor()).await?;
        store_hash(&mut change, caller.id, &new_hash, caller.login_hash()).await?;
        change.commit().await?;
        Ok(())
    }
}

/// Sets the password of the named user, or else of the first admin, and returns that user's name.
pub async fn reset_password(
    pool: &PgPool,
    actor: &Actor,
    name: Option<&str>,
    password: &str,
) -> Result<String> {
    let user = match name {
        Some(name) => users::by_name(pool, name).await?,
        None => users::first_admin(pool).await?,
    };
    let new_hash = password_hash::hash(password).await?;

    let mut change = db::begin_change(pool, actor).await?;
    store_hash(&mut change, user.id, &new_hash, None).await?;
    change.commit().await?;
    Ok(user.name)
}

/// Stores the hash of a new password. This ends all of the user's set-up links, and all of their
/// logins but the one whose hash is `kept_login`.
pub(super) async fn store_hash(
    tx: &mut PgConnection,
    user_id: Uuid,
    new_hash: &str,
    kept_login: Option<&[u8]>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH logins AS (
             DELETE FROM logins WHERE user_id = $1 AND token_hash IS DISTINCT FROM $3),
         links AS (
             DELETE FROM setup_links WHERE user_id = $1)
         UPDATE users
         SET password_hash = $2, password_set_at = now()
         WHERE id = $1",
        user_id,
        new_hash,
        kept_login
    )
    .execute(tx)
    .await?;
    Ok(())
}
