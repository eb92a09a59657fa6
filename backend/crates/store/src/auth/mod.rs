//! Who is calling: members and their passwords, browser logins, and API keys.

mod access;
mod bearers;
mod keys;
mod logins;
mod members;
mod notices;
mod password;
mod throttle;
mod token;
mod users;

use std::sync::Arc;

use anyhow::ensure;
use secrecy::ExposeSecret;
use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::{Role, Scope, Usd};
use waypost_core::config;
use waypost_core::error::Result;

pub use self::access::{Access, RunReader};
use self::bearers::Bearers;
pub use self::bearers::KeyInUse;
pub use self::logins::LOGIN_DAYS;
pub use self::password::MIN_PASSWORD_CHARS;
use self::throttle::Throttle;
use self::token::TokenHash;
pub use self::users::{SetupLink, reset_password};
use crate::db::{Actor, Change, Snapshot};

#[derive(Clone)]
pub struct Auth {
    pool: PgPool,
    admin_token: Option<TokenHash>,
    bearers: Arc<Snapshot<Bearers>>,
    throttle: Arc<Throttle>,
}

/// A person, with what this request of theirs may do.
#[derive(Clone)]
pub struct Caller {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
    pub cap_usd: Option<Usd>,
    pub scopes: Vec<Scope>,
    /// The request's header of that name, so that its runs join the caller's trace.
    pub traceparent: Option<String>,
    proof: Proof,
}

#[derive(Clone)]
enum Proof {
    Login(TokenHash),
    AdminToken,
    Key(Arc<KeyInUse>),
    /// Something that acts for them, in words: a channel, or a mission.
    Deputy(String),
    /// No request is behind it.
    Upkeep,
}

impl Caller {
    /// For work that Waypost does by itself. It is booked to the first admin, and no cap holds it up.
    pub async fn for_upkeep(pool: &PgPool) -> Result<Self> {
        let admin = sqlx::query!(
            "SELECT id, name FROM users ORDER BY role <> 'admin', NOT enabled, created_at LIMIT 1"
        );
        let admin = admin.fetch_one(pool).await?;
        Ok(Self {
            id: admin.id,
            name: admin.name,
            role: Role::Admin,
            cap_usd: None,
            scopes: Vec::new(),
            traceparent: None,
            proof: Proof::Upkeep,
        })
    }

    pub fn key(&self) -> Option<&KeyInUse> {
        if let Proof::Key(key) = &self.proof {
            Some(key)
        } else {
            None
        }
    }

    /// Whether the record may hold what it asked: in a browser, or with a key that says so.
    pub fn keeps_content(&self) -> bool {
        self.login().is_some() || self.key().is_some_and(|key| key.settings.store_content)
    }

    pub fn actor(&self) -> Actor {
        let via = match &self.proof {
            Proof::Login(_) | Proof::Upkeep => None,
            Proof::Deputy(what) => Some(what.clone()),
            Proof::AdminToken => Some("the admin token".to_owned()),
            Proof::Key(key) => Some(format!("the key “{}”", key.settings.name)),
        };
        Actor {
            who: self.name.clone(),
            via,
        }
    }

    fn login(&self) -> Option<&[u8]> {
        if let Proof::Login(hash) = &self.proof {
            Some(hash.bytes())
        } else {
            None
        }
    }
}

impl Auth {
    pub async fn open(pool: PgPool) -> anyhow::Result<Self> {
        let admin_token = config::secret_variable("WAYPOST_ADMIN_TOKEN");
        let admin_token = admin_token.as_ref().map(ExposeSecret::expose_secret);
        ensure!(
            admin_token.is_none_or(|token| token.len() >= 32),
            "WAYPOST_ADMIN_TOKEN needs 32 characters or more."
        );
        let admin_token = admin_token.map(TokenHash::of);
        let auth = Self {
            pool,
            admin_token,
            bearers: Arc::default(),
            throttle: Arc::default(),
        };
        auth.reload().await?;
        Ok(auth)
    }

    /// The person behind a linked account or a mission, unless they are disabled.
    pub async fn acting_for(&self, user: Uuid, deputy: String) -> Result<Option<Caller>> {
        let found = sqlx::query!(
            r#"SELECT name, role AS "role: Role", cap_usd AS "cap_usd: Usd" FROM users WHERE id = $1 AND enabled"#,
            user
        );
        Ok(found.fetch_optional(&self.pool).await?.map(|found| {
            let (scopes, proof) = (found.role.scopes().to_vec(), Proof::Deputy(deputy));
            Caller {
                id: user,
                name: found.name,
                role: found.role,
                cap_usd: found.cap_usd,
                scopes,
                traceparent: None,
                proof,
            }
        }))
    }

    async fn commit(&self, change: Change) -> Result<()> {
        let auth = self.clone();
        change.commit_and(async move { auth.reload().await }).await
    }
}
