//! Every bearer token that works, in memory, with each key's rate limit and last use.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::Utc;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{KeySettings, Role, Scope, Usd};
use waypost_core::error::{Error, Kind, Result};

use super::token::TokenHash;
use super::{Auth, Caller, Proof, access, users};

pub(super) type Bearers = HashMap<Vec<u8>, Caller>;

pub struct KeyInUse {
    pub id: Uuid,
    pub settings: KeySettings,
    rate: Option<DefaultDirectRateLimiter>,
    /// The minute of the last use that was written down.
    used_in: AtomicI64,
}

impl Auth {
    /// The caller behind the admin token or a key. Counts as a use of that key.
    pub async fn bearer(&self, token: &str) -> Result<Option<Caller>> {
        let Some(caller) = self
            .bearers
            .get()
            .get(TokenHash::of(token).bytes())
            .cloned()
        else {
            return Ok(None);
        };
        if let Some(key) = caller.key() {
            let minute = Utc::now().timestamp() / 60;
            if key.used_in.swap(minute, Ordering::Relaxed) != minute {
                // A failure refuses nothing, because Prometheus must still get in while Postgres takes no writes.
                let mark_used =
                    sqlx::query!("UPDATE keys SET last_used_at = now() WHERE id = $1", key.id);
                let _ = mark_used.execute(&self.pool).await;
            }
        }
        Ok(Some(caller))
    }

    pub async fn reload(&self) -> sqlx::Result<()> {
        self.bearers.reload(self.read_bearers()).await
    }

    async fn read_bearers(&self) -> sqlx::Result<Bearers> {
        let keys = sqlx::query!(
            r#"SELECT k.id, token_hash, to_jsonb(k) AS "settings!: Json<KeySettings>", owner_id, u.name,
                      role AS "role: Role", u.cap_usd AS "cap_usd: Usd"
               FROM keys k JOIN users u ON u.id = owner_id WHERE revoked_at IS NULL AND enabled"#
        );
        let (keys, before) = (keys.fetch_all(&self.pool).await?, self.bearers.get());
        let mut bearers = Bearers::new();
        for row in keys {
            let scopes = access::scopes_within(row.role, &row.settings.scopes);
            // A key that has not changed keeps what it has used of its rate.
            let proof = match before.get(&row.token_hash) {
                Some(known) if known.key().is_some_and(|key| key.settings == *row.settings) => {
                    known.proof.clone()
                }
                _ => Proof::Key(Arc::new(KeyInUse::new(row.id, row.settings.0))),
            };
            let (id, name, role, cap_usd) = (row.owner_id, row.name, row.role, row.cap_usd);
            bearers.insert(
                row.token_hash,
                Caller {
                    id,
                    name,
                    role,
                    cap_usd,
                    scopes,
                    traceparent: None,
                    proof,
                },
            );
        }
        if let Some(token) = &self.admin_token {
            let users::User {
                id, name, cap_usd, ..
            } = users::first_admin(&self.pool).await?;
            let (role, scopes, proof) = (Role::Admin, vec![Scope::Admin], Proof::AdminToken);
            bearers.insert(
                token.bytes().to_vec(),
                Caller {
                    id,
                    name,
                    role,
                    cap_usd,
                    scopes,
                    traceparent: None,
                    proof,
                },
            );
        }
        Ok(bearers)
    }
}

impl KeyInUse {
    fn new(id: Uuid, settings: KeySettings) -> Self {
        let per_minute = settings
            .requests_per_minute
            .and_then(|limit| NonZeroU32::new(limit.unsigned_abs()));
        let rate = per_minute.map(|limit| RateLimiter::direct(Quota::per_minute(limit)));
        Self {
            id,
            settings,
            rate,
            used_in: AtomicI64::new(0),
        }
    }

    /// Counts one request against its rate limit.
    pub fn admit(&self) -> Result<()> {
        let (Some(rate), Some(limit)) = (&self.rate, self.settings.requests_per_minute) else {
            return Ok(());
        };
        rate.check().map_err(|until| {
            let message = format!(
                "The key “{}” is over its limit of {limit} a minute.",
                self.settings.name
            );
            let retry_after = Some(until.wait_time_from(rate.clock().now()));
            Error {
                retry_after,
                ..Error::new(Kind::RateLimited, message)
            }
        })
    }
}
