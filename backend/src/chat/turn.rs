//! One turn: the message is committed with its run, and the answer then goes on whatever becomes of the request.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Agent, MAX_MESSAGE_BYTES, NewMessage, Part, RunKind};

use super::transcript::no_such_turn;
use super::{Chats, attachments, lock, title};
use crate::auth::Caller;
use crate::error::{Error, Kind, Result};
use crate::runs::{NewRun, Run};
use crate::{agents, db, field};

/// A turn whose message is stored.
struct Begun {
    by: Caller,
    chat: Uuid,
    run: Run,
    agent: Agent,
    route: String,
    text: String,
    /// The text, or else the attachments' names.
    subject: String,
}

impl Chats {
    /// Gives the id of the turn's run.
    pub async fn send(&self, by: Caller, chat: Uuid, message: NewMessage) -> Result<Uuid> {
        if message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::new(Kind::TooLarge, "The message is larger than 1 MiB.").at("text"));
        }
        let chats = self.clone();
        db::uninterrupted(async move {
            let turn = chats.begin(by, chat, message).await?;
            let id = turn.run.id();
            tokio::spawn(chats.answer(turn));
            Ok(id)
        })
        .await
    }

    async fn begin(&self, by: Caller, chat: Uuid, message: NewMessage) -> Result<Begun> {
        let mut tx = self.pool.begin().await?;
        let settings = lock(&mut tx, by.id, chat).await?;
        let (parent, kept) = match message.replaces {
            None => (
                sqlx::query_scalar!("SELECT head_id FROM chats WHERE id = $1", chat).fetch_one(&mut *tx).await?,
                Vec::new(),
            ),
            Some(old) => {
                sqlx::query!("SELECT parent_id, attachments FROM turns WHERE run_id = $1 AND chat_id = $2", old, chat)
                    .map(|old| (old.parent_id, old.attachments))
                    .fetch_optional(&mut *tx)
                    .await?
                    .ok_or_else(|| no_such_turn("replaces", old))?
            }
        };
        let ids = message.attachments.unwrap_or(kept);
        let (attached, text) = (attachments::claim(&mut tx, by.id, chat, &ids).await?, field::storable(&message.text));
        let subject = match text.trim() {
            "" if attached.is_empty() => return Err(Error::invalid("text", "The message is empty.")),
            "" => attached.iter().map(|one| one.name.as_str()).collect::<Vec<_>>().join(", "),
            text => text.to_owned(),
        };
        let agent = agents::answering(&mut tx, settings.agent.as_deref()).await?;
        let route = settings.route.unwrap_or_else(|| agent.route.clone());
        let new =
            NewRun { by: &by, kind: RunKind::Turn, chat: Some(chat), agent: Some(&agent.name), route: Some(&route) };
        if let Some(image) = attached.iter().find(|one| one.is_image && !self.gateway.can_see(&route)) {
            let message = format!(
                "No model on the route “{route}” reads images. Remove “{}”, or choose another route.",
                image.name
            );
            return Err(Error::invalid("attachments", message));
        }
        let run = self.runs.start(&mut tx, new).await?;
        sqlx::query!(
            "WITH turn AS (INSERT INTO turns (run_id, chat_id, parent_id, message, attachments) VALUES ($1, $2, $3, $4, $6))
             UPDATE chats SET head_id = $1, updated_at = now(),
                 title = CASE WHEN title_settled OR $3::uuid IS NOT NULL THEN title ELSE $5 END
             WHERE id = $2",
            run.id(),
            chat,
            parent,
            Json([Part::text(&text)]) as _,
            title::provisional(&subject),
            &ids
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Begun { by, chat, run, agent, route, text, subject })
    }

    async fn answer(self, turn: Begun) {
        let Begun { by, chat, run, agent, route, text, subject } = turn;
        let outcome = match self.conversation(by.id, run.id(), &route).await {
            Ok(conversation) => self.agents.answer(&run, &by, &agent, &route, conversation).await,
            Err(error) => Err(error.into()),
        };
        // Begun before the turn ends, so that whoever sees that end can also see that a title is coming.
        let title_run = if outcome.is_ok() { self.begin_title(&by, chat).await.ok().flatten() } else { None };
        let learns = outcome.is_ok() && agent.memory && !text.trim().is_empty();
        let memory_run = if learns { self.memories.begin_learning(&by, chat).await.ok().flatten() } else { None };
        let _ = run.finish(outcome).await;
        if let Some(run) = title_run {
            self.write_title(run, chat, &subject).await;
        }
        if let Some(run) = memory_run {
            self.memories.learn(run, by.id, &text).await;
        }
    }
}
