//! Loads every valid bearer token into memory, so that authenticating one reads nothing from
//! Postgres.

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::PgPool;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{KeySettings, Role, Scope, Usd};

use super::caller::{Caller, Credential};
use super::key_in_use::KeyInUse;
use super::token::TokenHash;
use super::{access, users};
use crate::db::Snapshot;

/// The caller behind each bearer token, by the token's hash.
pub(super) type Bearers = HashMap<Vec<u8>, Caller>;

/// Reads the keys that are not revoked and whose owners are enabled, and adds the admin token.
pub(super) async fn load(
    pool: &PgPool,
    admin_token: Option<&TokenHash>,
    snapshot: &Snapshot<Bearers>,
) -> sqlx::Result<Bearers> {
    let rows = sqlx::query!(
        r#"SELECT k.id, token_hash, to_jsonb(k) AS "settings!: Json<KeySettings>",
                  owner_id, u.name, role AS "role: Role", u.cap_usd AS "cap_usd: Usd"
           FROM keys k JOIN users u ON u.id = owner_id
           WHERE revoked_at IS NULL AND enabled"#
    )
    .fetch_all(pool)
    .await?;

    let previous = snapshot.get();
    let mut bearers = Bearers::new();
    for row in rows {
        let Json(settings) = row.settings;
        let caller = Caller {
            id: row.owner_id,
            name: row.name,
            role: row.role,
            cap_usd: row.cap_usd,
            scopes: access::effective_scopes(row.role, &settings.scopes),
            traceparent: None,
            credential: key_credential(row.id, settings, previous.get(&row.token_hash)),
        };
        bearers.insert(row.token_hash, caller);
    }

    if let Some(token) = admin_token {
        bearers.insert(token.bytes().to_vec(), admin_token_caller(pool).await?);
    }
    Ok(bearers)
}

/// Reuses the key from before the reload if it has not changed, so that it keeps what it has used
/// of its rate limit.
fn key_credential(id: Uuid, settings: KeySettings, previous: Option<&Caller>) -> Credential {
    if let Some(previous) = previous
        && previous.key().is_some_and(|key| key.settings == settings)
    {
        return previous.credential.clone();
    }
    Credential::Key(Arc::new(KeyInUse::new(id, settings)))
}

async fn admin_token_caller(pool: &PgPool) -> sqlx::Result<Caller> {
    let admin = users::first_admin(pool).await?;
    Ok(Caller {
        id: admin.id,
        name: admin.name,
        role: Role::Admin,
        cap_usd: admin.cap_usd,
        scopes: vec![Scope::Admin],
        traceparent: None,
        credential: Credential::AdminToken,
    })
}
