//! Starts, looks up and ends browser logins. The browser holds a login's token in a cookie.

use std::net::IpAddr;

use uuid::Uuid;
use waypost_api::{Me, Role, Usd};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;

use super::caller::{Caller, Credential};
use super::service::Auth;
use super::token::{Token, TokenHash};
use super::{notices, password_hash};

/// A login lasts this many days.
pub const LOGIN_DAYS: i32 = 30;

impl Auth {
    /// Checks a name and a password, and returns the token of a new login.
    pub async fn log_in(&self, client_ip: IpAddr, name: &str, password: &str) -> Result<String> {
        let name = field::storable(name.trim());
        self.throttle.check(client_ip, &name)?;

        let user = sqlx::query!(
            "SELECT id, password_hash FROM users WHERE lower(name) = lower($1) AND enabled",
            name
        )
        .fetch_optional(&self.pool)
        .await?;

        // The password is verified even for an unknown name, so that both take equally long.
        let stored_hash = user.as_ref().and_then(|user| user.password_hash.clone());
        let is_correct = password_hash::verify(password, stored_hash).await?;
        match user {
            Some(user) if is_correct => self.start_login(user.id).await,
            _ => {
                let message = "That name and password do not match.";
                Err(Error::new(Kind::Unauthorized, message))
            }
        }
    }

    /// Stores a new login and returns its token. It also deletes the logins that have expired.
    pub(super) async fn start_login(&self, user_id: Uuid) -> Result<String> {
        let token = Token::generate()?;
        sqlx::query!(
            "WITH expired AS (DELETE FROM logins WHERE expires_at < now())
             INSERT INTO logins (token_hash, user_id, expires_at)
             VALUES ($1, $2, now() + make_interval(days => $3))",
            token.hash.bytes(),
            user_id,
            LOGIN_DAYS
        )
        .execute(&self.pool)
        .await?;
        Ok(token.text)
    }

    /// Returns the caller behind a login's token, or `None` if that login is not valid.
    pub async fn authenticate_login(&self, token: &str) -> Result<Option<Caller>> {
        let hash = TokenHash::of(token);
        let user = sqlx::query!(
            r#"SELECT id, name, role AS "role: Role", cap_usd AS "cap_usd: Usd"
               FROM logins JOIN users ON id = user_id
               WHERE token_hash = $1 AND expires_at > now() AND enabled"#,
            hash.bytes()
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(user.map(|user| Caller {
            id: user.id,
            name: user.name,
            role: user.role,
            cap_usd: user.cap_usd,
            scopes: user.role.scopes().to_vec(),
            traceparent: None,
            credential: Credential::Login(hash),
        }))
    }

    /// Describes the caller to themselves.
    pub async fn me(&self, caller: Caller) -> Result<Me> {
        let other_logins = sqlx::query_scalar!(
            r#"SELECT count(*) AS "others!"
               FROM logins
               WHERE user_id = $1 AND token_hash IS DISTINCT FROM $2 AND expires_at > now()"#,
            caller.id,
            caller.login_hash()
        )
        .fetch_one(&self.pool)
        .await?;
        let password_notices = notices::list(&self.pool, &caller).await?;
        Ok(Me {
            id: caller.id,
            name: caller.name,
            role: caller.role,
            scopes: caller.scopes,
            other_logins,
            password_notices,
        })
    }

    pub async fn end_other_logins(&self, caller: &Caller) -> Result<()> {
        sqlx::query!(
            "DELETE FROM logins WHERE user_id = $1 AND token_hash IS DISTINCT FROM $2",
            caller.id,
            caller.login_hash()
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn log_out(&self, token: &str) -> Result<()> {
        let hash = TokenHash::of(token);
        sqlx::query!("DELETE FROM logins WHERE token_hash = $1", hash.bytes())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
