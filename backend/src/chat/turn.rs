//! One turn: the message is committed with its run, and the answer then goes on whatever becomes of the request.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Agent, MAX_MESSAGE_BYTES, NewMessage, Part, RunKind};

use super::transcript::no_such_turn;
use super::{Chats, lock, title};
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
}

impl Chats {
    /// Gives the id of the turn's run.
    pub async fn send(&self, by: Caller, chat: Uuid, message: NewMessage) -> Result<Uuid> {
        if message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::new(Kind::TooLarge, "The message is larger than 1 MiB.").at("text"));
        }
        if message.text.trim().is_empty() {
            return Err(Error::invalid("text", "The message is empty."));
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
        let parent = match message.replaces {
            None => sqlx::query_scalar!("SELECT head_id FROM chats WHERE id = $1", chat).fetch_one(&mut *tx).await?,
            Some(old) => {
                sqlx::query_scalar!("SELECT parent_id FROM turns WHERE run_id = $1 AND chat_id = $2", old, chat)
                    .fetch_optional(&mut *tx)
                    .await?
                    .ok_or_else(|| no_such_turn("replaces", old))?
            }
        };
        let agent = agents::answering(&mut tx, settings.agent.as_deref()).await?;
        let route = settings.route.unwrap_or_else(|| agent.route.clone());
        let new =
            NewRun { by: &by, kind: RunKind::Turn, chat: Some(chat), agent: Some(&agent.name), route: Some(&route) };
        let run = self.runs.start(&mut tx, new).await?;
        let text = field::storable(&message.text);
        sqlx::query!(
            "WITH turn AS (INSERT INTO turns (run_id, chat_id, parent_id, message) VALUES ($1, $2, $3, $4))
             UPDATE chats SET head_id = $1, updated_at = now(),
                 title = CASE WHEN title_settled OR $3::uuid IS NOT NULL THEN title ELSE $5 END
             WHERE id = $2",
            run.id(),
            chat,
            parent,
            Json([Part::text(&text)]) as _,
            title::provisional(&text)
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Begun { by, chat, run, agent, route, text })
    }

    async fn answer(self, turn: Begun) {
        let Begun { by, chat, run, agent, route, text } = turn;
        let outcome = match self.history(by.id, run.id()).await {
            Ok(history) => self.agents.answer(&run, &agent, &route, history).await,
            Err(error) => Err(error.into()),
        };
        // Begun before the turn ends, so that whoever sees that end can also see that a title is coming.
        let title_run = if outcome.is_ok() { self.begin_title(&by, chat).await.ok().flatten() } else { None };
        let _ = run.finish(outcome).await;
        if let Some(run) = title_run {
            self.write_title(run, chat, &text).await;
        }
    }
}
