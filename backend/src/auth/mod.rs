//! Who is calling: users and their passwords, browser logins, and API keys.

mod keys;
mod logins;
mod password;
mod token;
mod users;

use std::sync::Arc;

use anyhow::ensure;
use secrecy::ExposeSecret;
use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::Scope;

pub use self::logins::LOGIN_DAYS;
use self::logins::Throttle;
pub use self::password::MIN_PASSWORD_CHARS;
use self::token::TokenHash;
pub use self::users::reset_password;
use crate::config;
use crate::error::Result;

#[derive(Clone)]
pub struct Auth {
    pool: PgPool,
    admin_token: Option<TokenHash>,
    throttle: Arc<Throttle>,
}

/// A person, with what this request of theirs may do.
#[derive(Debug, Clone)]
pub struct Caller {
    pub id: Uuid,
    pub name: String,
    pub scopes: Vec<Scope>,
}

impl Caller {
    pub fn may(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Admin)
    }
}

impl Auth {
    pub fn new(pool: PgPool) -> anyhow::Result<Self> {
        let admin_token = config::secret_variable("WAYPOST_ADMIN_TOKEN");
        let admin_token = admin_token.as_ref().map(ExposeSecret::expose_secret);
        ensure!(admin_token.is_none_or(|token| token.len() >= 32), "WAYPOST_ADMIN_TOKEN needs 32 characters or more.");
        Ok(Self { pool, admin_token: admin_token.map(TokenHash::of), throttle: Arc::default() })
    }

    /// The caller behind a bearer token: the admin token or a key.
    pub async fn bearer(&self, token: &str) -> Result<Option<Caller>> {
        let hash = TokenHash::of(token);
        if self.admin_token.as_ref() == Some(&hash) {
            let admin = users::first_admin(&self.pool).await?;
            return Ok(Some(Caller { id: admin.id, name: admin.name, scopes: vec![Scope::Admin] }));
        }
        self.key_holder(&hash).await
    }
}
