//! Receives each channel's messages, and records those of linked people. Anyone else gets no reply.

use std::time::{Duration, Instant};

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Command, CommandLine};
use waypost_chat::plain;
use waypost_core::error::{Error, Result};

use super::bots::{self, Access};
use super::messenger::{Cause, Incoming, Message, Received, Trouble};
use super::{Channels, links, outbox};

/// For one link.
const MAX_WAITING: i64 = 50;
/// A rival's polls alternate with ours, so one of ours that goes well does not show that it has left.
const RIVAL_SHOWN: Duration = Duration::from_secs(90);
const UNSUPPORTED: &str = "Sorry, I can only read text, photos and documents.";

#[derive(Default)]
struct Standing {
    failures: u32,
    rival_seen: Option<Instant>,
}

impl Channels {
    pub(super) async fn keep_receiving(self, access: Access) {
        let mut standing = Standing::default();
        loop {
            let Err(trouble) = self.receive(&access, &mut standing).await;
            if standing.failures == 0 {
                tracing::warn!(channel = %access.id, "{}", trouble.message);
            }
            standing.rival_seen = (trouble.cause == Cause::Rival).then(Instant::now);
            let _ = self.note_problem(access.id, Some(&trouble.message)).await;
            tokio::time::sleep(trouble.wait(standing.failures)).await;
            standing.failures += 1;
        }
    }

    async fn receive(
        &self,
        access: &Access,
        standing: &mut Standing,
    ) -> Result<std::convert::Infallible, Trouble> {
        let messenger = self.messenger(access).await?;
        let identity = messenger.identify().await?;
        bots::note_identity(
            &mut *self.pool.acquire().await.map_err(Error::from)?,
            access.id,
            &identity,
        )
        .await?;
        let mut receiver = messenger.receiver().await?;
        loop {
            // Asking for more is what acknowledges those before.
            match receiver.next().await? {
                Received::Messages(all) => self.record_all(access.id, all).await?,
                Received::Gap => {
                    let known = sqlx::query!(
                        "SELECT address, last_number FROM links WHERE channel_id = $1",
                        access.id
                    );
                    for link in known.fetch_all(&self.pool).await.map_err(Error::from)? {
                        self.record_all(
                            access.id,
                            messenger.missed(link.address, link.last_number).await?,
                        )
                        .await?;
                    }
                }
            }
            if standing
                .rival_seen
                .is_none_or(|seen| seen.elapsed() > RIVAL_SHOWN)
            {
                standing.failures = 0;
                self.note_problem(access.id, None).await?;
            }
        }
    }

    async fn note_problem(&self, channel: Uuid, problem: Option<&str>) -> Result<()> {
        sqlx::query!(
            "UPDATE channels SET problem = $2 WHERE id = $1 AND problem IS DISTINCT FROM $2",
            channel,
            problem
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    async fn record_all(&self, channel: Uuid, all: Vec<Incoming>) -> Result<()> {
        for incoming in all {
            self.record(channel, incoming).await?;
        }
        self.wake.notify_one();
        Ok(())
    }

    async fn record(&self, channel: Uuid, mut incoming: Incoming) -> Result<()> {
        let (mut tx, code) = (
            self.pool.begin().await?,
            links::code_in(&incoming.message.text),
        );
        let redeemed = if let Some(letters) = &code {
            links::redeem(&mut tx, channel, &incoming, letters).await?
        } else {
            None
        };
        let link = sqlx::query!(
            r#"UPDATE links l SET last_number = greatest(last_number, $3) FROM users u
               WHERE (channel_id, account) = ($1, $2) AND u.id = user_id
               RETURNING l.id, enabled, (SELECT count(*) FROM inbox WHERE link_id = l.id AND message IS NOT NULL) AS "waiting!""#,
            channel,
            incoming.account,
            incoming.number
        );
        let Some(link) = link
            .fetch_optional(&mut *tx)
            .await?
            .filter(|link| link.enabled)
        else {
            return Ok(tx.commit().await?);
        };
        // Telegram sends this when a person opens the bot.
        if incoming.message.text.trim() == "/start" {
            incoming.message.text = Command::Help.usage();
        }
        let is_urgent = is_urgent(&incoming.message);
        let reply = match (redeemed, code) {
            (Some((_, name)), _) => Some(format!(
                "This account is now linked to **{}** in Waypost. Send a message, or /help.",
                plain(&name)
            )),
            (None, Some(_)) => Some(
                "That code has been used or has expired. This account stays linked as it was."
                    .to_owned(),
            ),
            _ if incoming.is_unsupported => Some(UNSUPPORTED.to_owned()),
            _ if link.waiting >= MAX_WAITING && !is_urgent => Some(format!(
                "{MAX_WAITING} messages are waiting already. Send this one again later."
            )),
            _ => None,
        };
        // A messenger sends a message again for a day at most.
        let recorded = sqlx::query!(
            "WITH old AS (DELETE FROM inbox WHERE link_id = $2 AND message IS NULL AND received_at < now() - interval '2 days')
             INSERT INTO inbox (id, link_id, number, is_urgent, message) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT ON CONSTRAINT inbox_once DO NOTHING",
            Uuid::now_v7(),
            link.id,
            incoming.number,
            is_urgent,
            reply.is_none().then_some(Json(&incoming.message)) as _
        );
        let is_new = recorded.execute(&mut *tx).await?.rows_affected() > 0;
        if let Some(reply) = reply.filter(|_| is_new) {
            outbox::put(&mut tx, link.id, &reply, "").await?;
        }
        Ok(tx.commit().await?)
    }
}

/// `/new` and `/agent` change what later messages mean, so they keep their place among them.
fn is_urgent(message: &Message) -> bool {
    let line = CommandLine::read(&message.text)
        .filter(|_| message.files.is_empty() && !message.is_forwarded);
    line.is_some_and(|line| !matches!(line, CommandLine::Slash(Command::New | Command::Agent, _)))
}
