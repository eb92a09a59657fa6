//! Secrets by reference: resolves `env:`, `file:` and `store:` refs, and keeps the stored values encrypted.

mod reference;
mod seal;
mod value;

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use sqlx::{PgConnection, PgPool};
use waypost_api::SecretStatus;
use waypost_core::config::{self, Config};
use waypost_core::error::{Error, Result};

pub use self::reference::SecretRef;
use self::seal::Sealed;
pub use self::seal::SealingKey;
pub use self::value::Secret;
use crate::db::{self, Actor, Change, Snapshot};

#[derive(Clone)]
pub struct Secrets {
    pool: PgPool,
    folder: PathBuf,
    key: Arc<SealingKey>,
    stored: Arc<Snapshot<HashMap<String, Sealed>>>,
}

impl Secrets {
    pub async fn open(pool: PgPool, config: &Config) -> anyhow::Result<Self> {
        let key = SealingKey::find(config)?;
        anyhow::ensure!(
            config.new_secret_key
                || SealingKey::fits(key.as_ref(), &mut *pool.acquire().await?).await?,
            "The stored secrets are under another secret key than {}. Give that one, in WAYPOST_SECRET_KEY or as secret.key \
             in the data folder. If it is lost, start with --new-secret-key, and paste them again.",
            key.map_or("a new one would be".to_owned(), |key| format!(
                "the one in {}",
                key.place()
            ))
        );
        let key = Arc::new(key.map_or_else(|| SealingKey::generate(config), Ok)?);
        let secrets = Self {
            pool,
            folder: config.secrets_dir.clone(),
            key,
            stored: Arc::default(),
        };
        secrets.reload().await?;
        Ok(secrets)
    }

    pub fn key(&self) -> &SealingKey {
        &self.key
    }

    /// The value behind a ref, or a sentence that names the ref and says why there is none.
    pub async fn resolve(&self, reference: &str) -> Result<Secret, String> {
        let raw = match SecretRef::parse(reference)? {
            SecretRef::Env(name) => {
                std::env::var(name).map_err(|_| "is not set in the server's environment".to_owned())
            }
            SecretRef::File(name) => self.read_file(&name).await,
            SecretRef::Store(name) => match self.stored.get().get(&name) {
                Some(sealed) => self
                    .key
                    .open(&name, sealed)
                    .ok_or("was stored under another secret key".to_owned()),
                None => Err("has no stored value".to_owned()),
            },
        };
        raw.and_then(|raw| Secret::new(&raw).map_err(str::to_owned))
            .map_err(|why| format!("{reference} {why}."))
    }

    /// Read each time it is used, so that a rotated file takes effect at once.
    async fn read_file(&self, name: &str) -> Result<String, String> {
        let unreadable = |error: std::io::Error| match error.kind() {
            ErrorKind::NotFound => format!("was not found in {}", self.folder.display()),
            _ => format!("cannot be read: {error}"),
        };
        // Kubernetes mounts secrets as links within the folder, so a link may be followed that far.
        let folder = tokio::fs::canonicalize(&self.folder)
            .await
            .map_err(unreadable)?;
        let path = tokio::fs::canonicalize(folder.join(name))
            .await
            .map_err(unreadable)?;
        if !path.starts_with(&folder) {
            return Err("is a link that leaves the secrets folder".to_owned());
        }
        if self.key.file.as_ref() == Some(&path) {
            return Err("is Waypost's own secret key".to_owned());
        } else if config::is_own_file(&path) {
            return Err("holds one of Waypost's own settings".to_owned());
        }
        let file = tokio::fs::metadata(&path).await.map_err(unreadable)?;
        if !file.is_file() || file.len() > value::MAX_BYTES as u64 {
            return Err("is not a file of at most 16 KiB".to_owned());
        }
        tokio::fs::read_to_string(path).await.map_err(unreadable)
    }

    pub async fn put(&self, by: &Actor, name: &str, value: &str) -> Result<()> {
        let reference = SecretRef::parse(&format!("store:{name}"))
            .map_err(|why| Error::invalid("name", why))?;
        let secret = Secret::new(value)
            .map_err(|why| Error::invalid("value", format!("{reference} {why}.")))?;
        let mut tx = db::configure(&self.pool, by).await?;
        self.write(&mut tx, reference.name(), &secret).await?;
        self.commit(tx).await
    }

    /// Stores a value as part of a larger change, after whose commit the caller must [`reload`](Self::reload).
    pub async fn write(&self, tx: &mut PgConnection, name: &str, secret: &Secret) -> Result<()> {
        let sealed = self.key.seal(name, secret)?;
        sqlx::query!(
            "INSERT INTO secrets (name, nonce, ciphertext) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET nonce = $2, ciphertext = $3",
            name,
            sealed.nonce,
            sealed.ciphertext,
        )
        .execute(tx)
        .await?;
        Ok(())
    }

    pub async fn delete(&self, by: &Actor, name: &str) -> Result<()> {
        let reference = format!("store:{name}");
        let mut tx = db::configure(&self.pool, by).await?;
        match users(&mut tx).await?.remove(&reference).unwrap_or_default() {
            Users { providers, .. } if !providers.is_empty() => {
                return Err(Error::in_use(&reference, "provider", &providers));
            }
            Users { others, .. } if !others.is_empty() => {
                return Err(Error::conflict(format!(
                    "{reference} is used by {}. Change that first.",
                    others.join(", ")
                )));
            }
            _ => {}
        }
        if sqlx::query!("DELETE FROM secrets WHERE name = $1", name)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            return Err(Error::not_found("stored secret", name));
        }
        self.commit(tx).await
    }

    /// Every ref that is stored or in use.
    pub async fn list(&self) -> Result<Vec<SecretStatus>> {
        let refs = users(&mut *self.pool.acquire().await?).await?;
        let mut statuses = Vec::new();
        for (
            reference,
            Users {
                providers: used_by,
                others: also_used_by,
            },
        ) in refs
        {
            let problem = self.resolve(&reference).await.err();
            statuses.push(SecretStatus {
                reference,
                resolves: problem.is_none(),
                problem,
                used_by,
                also_used_by,
            });
        }
        Ok(statuses)
    }

    pub async fn reload(&self) -> sqlx::Result<()> {
        self.stored
            .reload(async { stored(&mut *self.pool.acquire().await?).await })
            .await
    }

    async fn commit(&self, change: Change) -> Result<()> {
        let secrets = self.clone();
        change
            .commit_and(async move { secrets.reload().await })
            .await
    }
}

async fn stored(connection: &mut PgConnection) -> sqlx::Result<HashMap<String, Sealed>> {
    let rows = sqlx::query!("SELECT name, nonce, ciphertext FROM secrets")
        .fetch_all(connection)
        .await?;
    Ok(rows
        .into_iter()
        .map(|row| {
            (
                row.name,
                Sealed {
                    nonce: row.nonce,
                    ciphertext: row.ciphertext,
                },
            )
        })
        .collect())
}

#[derive(Default)]
pub struct Users {
    providers: Vec<String>,
    /// In words.
    others: Vec<String>,
}

/// What is behind each ref that is stored or in use.
pub async fn users(connection: &mut PgConnection) -> sqlx::Result<BTreeMap<String, Users>> {
    let rows = sqlx::query!(
        r#"SELECT ref AS "reference!", array_remove(array_agg(DISTINCT provider), NULL) AS "providers!",
                  array_remove(array_agg(DISTINCT other), NULL) AS "others!"
           FROM (SELECT 'store:' || name, NULL::text, NULL::text FROM secrets UNION ALL
                 SELECT unnest(ARRAY[credential_ref, access_key_id_ref, session_token_ref]), name, NULL FROM providers
                 UNION ALL SELECT credential_ref, NULL, 'the channel “' || name || '”' FROM channels
                 UNION ALL SELECT ref, NULL, used_by FROM tool_secrets) AS refs (ref, provider, other)
           WHERE ref IS NOT NULL GROUP BY ref"#
    )
    .fetch_all(connection)
    .await?;
    Ok(rows
        .into_iter()
        .map(|row| {
            (
                row.reference,
                Users {
                    providers: row.providers,
                    others: row.others,
                },
            )
        })
        .collect())
}
