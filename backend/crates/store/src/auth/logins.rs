//! Browser logins.

use std::net::IpAddr;

use uuid::Uuid;
use waypost_api::{Me, Role, Usd};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;

use super::token::{self, TokenHash};
use super::{Auth, Caller, Proof, password};

pub const LOGIN_DAYS: i32 = 30;

impl Auth {
    /// Gives the token for the login's cookie.
    pub async fn log_in(&self, from: IpAddr, name: &str, password: &str) -> Result<String> {
        let name = field::storable(name.trim());
        self.throttle.admit(from, &name)?;
        let user = sqlx::query!(
            "SELECT id, password_hash FROM users WHERE lower(name) = lower($1) AND enabled",
            name
        )
        .fetch_optional(&self.pool)
        .await?;
        let (id, hash) = user.map(|user| (user.id, user.password_hash)).unzip();
        match (password::verify(password, hash.flatten()).await?, id) {
            (true, Some(id)) => self.begin_login(id).await,
            _ => Err(Error::new(
                Kind::Unauthorized,
                "That name and password do not match.",
            )),
        }
    }

    pub(super) async fn begin_login(&self, user: Uuid) -> Result<String> {
        let (token, hash) = token::generate("")?;
        sqlx::query!(
            "WITH expired AS (DELETE FROM logins WHERE expires_at < now())
             INSERT INTO logins (token_hash, user_id, expires_at) VALUES ($1, $2, now() + make_interval(days => $3))",
            hash.bytes(),
            user,
            LOGIN_DAYS
        )
        .execute(&self.pool)
        .await?;
        Ok(token)
    }

    /// The caller behind a login's cookie.
    pub async fn login(&self, token: &str) -> Result<Option<Caller>> {
        let hash = TokenHash::of(token);
        let user = sqlx::query!(
            r#"SELECT id, name, role AS "role: Role", cap_usd AS "cap_usd: Usd" FROM logins JOIN users ON id = user_id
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
            proof: Proof::Login(hash),
        }))
    }

    pub async fn me(&self, caller: Caller) -> Result<Me> {
        let others = sqlx::query_scalar!(
            r#"SELECT count(*) AS "others!" FROM logins
               WHERE user_id = $1 AND token_hash IS DISTINCT FROM $2 AND expires_at > now()"#,
            caller.id,
            caller.login()
        );
        let other_logins = others.fetch_one(&self.pool).await?;
        let password_notices = self.password_notices(&caller).await?;
        let Caller {
            id,
            name,
            role,
            scopes,
            ..
        } = caller;
        Ok(Me {
            id,
            name,
            role,
            scopes,
            other_logins,
            password_notices,
        })
    }

    pub async fn end_other_logins(&self, caller: &Caller) -> Result<()> {
        sqlx::query!(
            "DELETE FROM logins WHERE user_id = $1 AND token_hash IS DISTINCT FROM $2",
            caller.id,
            caller.login()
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
