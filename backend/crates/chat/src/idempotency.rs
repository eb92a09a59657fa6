//! Lets a sender repeat a message whose reply was lost, without paying for a second turn.

use sha2::{Digest, Sha256};
use uuid::Uuid;
use waypost_api::{NewMessage, SentMessage};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_store::auth::Caller;

use crate::Chats;
use crate::store::key_already_used;

impl Chats {
    /// Sends the message, unless it has been sent with this idempotency key before. Either way, it
    /// returns the id of the turn's run.
    pub async fn send_once(&self, by: Caller, chat: Uuid, message: NewMessage) -> Result<Uuid> {
        let Some(key) = &message.idempotency_key else {
            return self.send(by, chat, message, None).await;
        };
        let origin = origin_of(by.id, key)?;
        let text = field::storable(&message.text);
        if let Some(run) = self.earlier_run(origin, chat, &text).await? {
            return Ok(run);
        }
        match self.send(by, chat, message, Some(origin)).await {
            Ok(run) => Ok(run),
            // If two copies came at once, this one failed only because the other was accepted.
            Err(error) => self.earlier_run(origin, chat, &text).await?.ok_or(error),
        }
    }

    /// Finds the turn that a person's message with this idempotency key started.
    pub async fn sent_message(&self, owner: Uuid, key: &str) -> Result<SentMessage> {
        let sent = self.find_by_origin(origin_of(owner, key)?).await?;
        sent.ok_or_else(|| Error::not_found("message with the key", key))
    }

    /// Finds the turn that has this origin.
    pub async fn find_by_origin(&self, origin: Uuid) -> Result<Option<SentMessage>> {
        let turn = sqlx::query_as!(
            SentMessage,
            "SELECT chat_id, run_id FROM turns WHERE origin = $1",
            origin
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(turn)
    }

    /// Returns the run of the turn with this origin. Fails if that turn holds another message.
    async fn earlier_run(&self, origin: Uuid, chat: Uuid, text: &str) -> Result<Option<Uuid>> {
        let turn = sqlx::query!(
            r#"SELECT run_id, chat_id = $2 AND message->0->>'text' = $3 AS "is_same_message!"
               FROM turns WHERE origin = $1"#,
            origin,
            chat,
            text
        )
        .fetch_optional(&self.pool)
        .await?;
        match turn {
            Some(turn) if turn.is_same_message => Ok(Some(turn.run_id)),
            Some(_) => Err(key_already_used()),
            None => Ok(None),
        }
    }
}

/// Hashes a key into an origin. The owner is part of the hash, so two people's keys never collide.
fn origin_of(owner: Uuid, key: &str) -> Result<Uuid> {
    let key = field::idempotency_key(key)?;
    let digest = Sha256::new()
        .chain_update(owner)
        .chain_update(key)
        .finalize();
    Uuid::from_slice(&digest[..16]).map_err(Error::internal)
}
