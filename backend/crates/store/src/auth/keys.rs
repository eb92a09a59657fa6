//! API keys: scoped, stored hashed and shown once.

use std::collections::HashMap;

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{CreatedKey, Key, KeySettings, MonthlySpend, Scope};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;

use super::{Auth, Caller, token};
use crate::db;

const MAX_KEYS: i64 = 200;
const MAX_REQUESTS_A_MINUTE: i32 = 10_000_000;

impl Auth {
    pub async fn create_key(&self, owner: &Caller, sent: KeySettings) -> Result<CreatedKey> {
        let (id, settings) = (Uuid::now_v7(), checked(owner, sent)?);
        let (key, hash) = token::generate("wp_")?;
        let mut change = db::configure(&self.pool, &owner.actor()).await?;
        sqlx::query!(
            "INSERT INTO keys (id, owner_id, token_hash, name, scopes, cap_usd, requests_per_minute, store_content)
             SELECT $1, $2, $3, name, scopes, cap_usd, requests_per_minute, store_content
             FROM jsonb_populate_record(NULL::keys, $4)
             WHERE (SELECT count(*) FROM keys WHERE owner_id = $2 AND revoked_at IS NULL) < $5 RETURNING id",
            id,
            owner.id,
            hash.bytes(),
            Json(&settings) as _,
            MAX_KEYS
        )
        .fetch_optional(&mut *change)
        .await
        .on_constraints(name_taken(&settings))?
        .ok_or_else(|| Error::conflict(format!("One person holds at most {MAX_KEYS} keys. Revoke one first.")))?;
        self.commit(change).await?;
        Ok(CreatedKey { id, key })
    }

    /// An admin sees everyone's.
    pub async fn keys(
        &self,
        caller: &Caller,
        spend: &HashMap<Uuid, MonthlySpend>,
    ) -> Result<Vec<Key>> {
        let keys = sqlx::query!(
            r#"SELECT k.id, to_jsonb(k) AS "settings!: Json<KeySettings>", owner_id, u.name, k.created_at, last_used_at
               FROM keys k JOIN users u ON u.id = owner_id
               WHERE revoked_at IS NULL AND ($1::uuid IS NULL OR owner_id = $1) ORDER BY k.id DESC"#,
            caller.sees_only()
        );
        let keys = keys
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|row| Key {
                id: row.id,
                settings: row.settings.0,
                owner_id: row.owner_id,
                owner: row.name,
                created_at: row.created_at,
                last_used_at: row.last_used_at,
                month: spend.get(&row.id).cloned().unwrap_or_default(),
            });
        Ok(keys.collect())
    }

    /// Only its owner can, or an admin could have a member's prompts stored without their knowing.
    pub async fn change_key(
        &self,
        owner: &Caller,
        id: Uuid,
        edit: impl FnOnce(&KeySettings) -> Result<KeySettings>,
    ) -> Result<KeySettings> {
        let mut change = db::configure(&self.pool, &owner.actor()).await?;
        let saved = sqlx::query_scalar!(
            r#"SELECT to_jsonb(keys) AS "settings!: Json<KeySettings>" FROM keys
               WHERE id = $1 AND owner_id = $2 AND revoked_at IS NULL"#,
            id,
            owner.id
        );
        let saved = saved
            .fetch_optional(&mut *change)
            .await?
            .ok_or_else(|| Error::not_found("key of yours", id))?;
        let settings = checked(owner, edit(&saved)?)?;
        sqlx::query!(
            "UPDATE keys SET (name, scopes, cap_usd, requests_per_minute, store_content) = (
                 SELECT name, scopes, cap_usd, requests_per_minute, store_content
                 FROM jsonb_populate_record(NULL::keys, $2))
             WHERE id = $1",
            id,
            Json(&settings) as _
        )
        .execute(&mut *change)
        .await
        .on_constraints(name_taken(&settings))?;
        self.commit(change).await?;
        Ok(settings)
    }

    /// An admin can revoke anyone's.
    pub async fn revoke_key(&self, caller: &Caller, id: Uuid) -> Result<()> {
        let mut change = db::configure(&self.pool, &caller.actor()).await?;
        let revoke = sqlx::query!(
            "UPDATE keys SET revoked_at = now()
             WHERE id = $1 AND revoked_at IS NULL AND ($2::uuid IS NULL OR owner_id = $2) RETURNING id",
            id,
            caller.sees_only()
        );
        revoke
            .fetch_optional(&mut *change)
            .await?
            .ok_or_else(|| Error::not_found("key", id))?;
        self.commit(change).await
    }
}

fn checked(owner: &Caller, sent: KeySettings) -> Result<KeySettings> {
    let name = field::name(&sent.name, &[])?;
    let scopes: Vec<_> = Scope::ALL
        .iter()
        .copied()
        .filter(|scope| sent.scopes.contains(scope))
        .collect();
    if scopes.is_empty() {
        return Err(Error::invalid("scopes", "Give the key at least one scope."));
    }
    if let Some(scope) = scopes.iter().find(|scope| !owner.may(**scope)) {
        return Err(Error::invalid(
            "scopes",
            format!("Only an admin can give a key the “{scope}” scope."),
        ));
    }
    field::spend_limit("cap_usd", sent.cap_usd)?;
    if sent
        .requests_per_minute
        .is_some_and(|limit| !(1..=MAX_REQUESTS_A_MINUTE).contains(&limit))
    {
        let message = format!("A rate limit is 1 to {MAX_REQUESTS_A_MINUTE} requests a minute.");
        return Err(Error::invalid("requests_per_minute", message));
    }
    Ok(KeySettings {
        name,
        scopes,
        ..sent
    })
}

fn name_taken(key: &KeySettings) -> impl FnOnce(&str) -> Option<Error> {
    |broken| (broken == "keys_name_unique").then(|| Error::name_taken("key", &key.name))
}
