//! API keys: scoped, stored hashed and shown once.

use uuid::Uuid;
use waypost_api::{CreatedKey, Key, NewKey, Scope};

use super::token::{self, TokenHash};
use super::{Auth, Caller};
use crate::error::{Error, OnConstraint, Result};
use crate::field;

impl Auth {
    pub async fn create_key(&self, owner: &Caller, new: NewKey) -> Result<CreatedKey> {
        let name = field::name(&new.name, &[])?;
        let scopes: Vec<_> = Scope::ALL.iter().copied().filter(|scope| new.scopes.contains(scope)).collect();
        if scopes.is_empty() {
            return Err(Error::invalid("scopes", "Give the key at least one scope."));
        }
        let (key, hash) = token::generate("wp_")?;
        let id = Uuid::now_v7();
        sqlx::query!(
            "INSERT INTO keys (id, owner_id, name, token_hash, scopes) VALUES ($1, $2, $3, $4, $5)",
            id,
            owner.id,
            name,
            hash.bytes(),
            scopes as _
        )
        .execute(&self.pool)
        .await
        .on_constraints(|broken| (broken == "keys_name_unique").then(|| Error::name_taken("key", &name)))?;
        Ok(CreatedKey { id, key })
    }

    pub async fn keys(&self, owner: &Caller) -> Result<Vec<Key>> {
        let keys = sqlx::query_as!(
            Key,
            r#"SELECT id, name, scopes AS "scopes: _", created_at FROM keys WHERE owner_id = $1 ORDER BY id DESC"#,
            owner.id
        );
        Ok(keys.fetch_all(&self.pool).await?)
    }

    pub async fn revoke_key(&self, owner: &Caller, id: Uuid) -> Result<()> {
        let revoke = sqlx::query!("DELETE FROM keys WHERE id = $1 AND owner_id = $2 RETURNING id", id, owner.id);
        revoke.fetch_optional(&self.pool).await?.map(drop).ok_or_else(|| Error::not_found("key", id))
    }

    pub(super) async fn key_holder(&self, hash: &TokenHash) -> Result<Option<Caller>> {
        let holder = sqlx::query_as!(
            Caller,
            r#"SELECT users.id, users.name, scopes AS "scopes: _" FROM keys JOIN users ON users.id = owner_id
               WHERE token_hash = $1"#,
            hash.bytes()
        );
        Ok(holder.fetch_optional(&self.pool).await?)
    }
}
