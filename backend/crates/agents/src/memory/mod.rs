//! Each person's memories: drawn from their own words, recalled into their chats, and theirs to edit or forget.

mod learn;
mod recall;

use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::{Fact, Memory};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_gateway::Gateway;
use waypost_runs::Runs;

const MAX_MEMORIES: i64 = 2000;
const MAX_CHARS: usize = 500;

#[derive(Clone)]
pub struct Memories {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
}

impl Memories {
    pub fn new(pool: PgPool, runs: Runs, gateway: Gateway) -> Self {
        Self {
            pool,
            runs,
            gateway,
        }
    }

    /// The latest first.
    pub async fn list(&self, owner: Uuid) -> Result<Vec<Memory>> {
        let rows = sqlx::query!(
            "SELECT * FROM memories WHERE owner_id = $1 ORDER BY updated_at DESC, id DESC",
            owner
        );
        let memories = rows.map(|row| Memory {
            id: row.id,
            fact: Fact {
                text: row.text,
                topics: row.topics,
                always: row.always,
            },
            updated_at: row.updated_at,
        });
        Ok(memories.fetch_all(&self.pool).await?)
    }

    pub async fn add(&self, owner: Uuid, sent: Fact) -> Result<Memory> {
        let (id, fact) = (Uuid::now_v7(), checked(sent)?);
        let added = sqlx::query_scalar!(
            "INSERT INTO memories (id, owner_id, text, topics, always) SELECT $1, $2, $3, $4, $5
             WHERE (SELECT count(*) FROM memories WHERE owner_id = $2) < $6 RETURNING updated_at",
            id,
            owner,
            fact.text,
            fact.topics,
            fact.always,
            MAX_MEMORIES
        );
        let full = || {
            Error::conflict(format!(
                "A person has at most {MAX_MEMORIES} memories. Forget some first."
            ))
        };
        Ok(Memory {
            id,
            updated_at: added.fetch_optional(&self.pool).await?.ok_or_else(full)?,
            fact,
        })
    }

    pub async fn change(
        &self,
        owner: Uuid,
        id: Uuid,
        edit: impl FnOnce(&Fact) -> Result<Fact>,
    ) -> Result<Memory> {
        let mut tx = self.pool.begin().await?;
        let saved = sqlx::query_as!(
            Fact,
            "SELECT text, topics, always FROM memories WHERE id = $1 AND owner_id = $2 FOR UPDATE",
            id,
            owner
        );
        let fact = checked(edit(
            &saved
                .fetch_optional(&mut *tx)
                .await?
                .ok_or_else(|| Error::not_found("memory", id))?,
        )?)?;
        let updated_at = sqlx::query_scalar!(
            "UPDATE memories SET text = $2, topics = $3, always = $4, updated_at = now() WHERE id = $1 RETURNING updated_at",
            id,
            fact.text,
            fact.topics,
            fact.always
        );
        let updated_at = updated_at.fetch_one(&mut *tx).await?;
        tx.commit().await?;
        Ok(Memory {
            id,
            fact,
            updated_at,
        })
    }

    /// `None` forgets them all.
    pub async fn forget(&self, owner: Uuid, id: Option<Uuid>) -> Result<()> {
        let gone = sqlx::query!(
            "DELETE FROM memories WHERE owner_id = $1 AND id = coalesce($2, id)",
            owner,
            id
        );
        match (gone.execute(&self.pool).await?.rows_affected(), id) {
            (0, Some(id)) => Err(Error::not_found("memory", id)),
            _ => Ok(()),
        }
    }
}

fn checked(sent: Fact) -> Result<Fact> {
    let line = |name, typed| {
        field::text(name, typed, MAX_CHARS).map(|text| field::excerpt(&text, MAX_CHARS))
    };
    let fact = Fact {
        text: line("text", &sent.text)?,
        topics: line("topics", &sent.topics)?,
        always: sent.always,
    };
    if fact.text.is_empty() {
        Err(Error::invalid("text", "Write what to remember."))
    } else {
        Ok(fact)
    }
}
