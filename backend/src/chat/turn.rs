//! One turn: the message is committed with its run, and the answer then goes on whatever becomes of the request.

use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{
    AUTO, Agent, Attachment, Chat, CommandLine, Dispatch, DispatchMethod, MAX_MESSAGE_BYTES, NewMessage, Part, Parts,
    RunKind, Tier,
};

use super::transcript::no_such_turn;
use super::{Chats, attachments, lock, title};
use crate::auth::Caller;
use crate::error::{Error, Kind, Result};
use crate::runs::{EarlyEnd, NewRun, Run};
use crate::{agents, db, field};

/// How often a chat that a provider finds too long is shortened and sent again.
const MAX_OVERFLOWS: usize = 3;

/// A turn whose message is stored.
struct Begun {
    by: Caller,
    chat: Chat,
    /// `None` if the message chooses it.
    agent: Option<Agent>,
    message: NewMessage,
    attached: Vec<Attachment>,
    /// The text, or else the attachments' names.
    subject: String,
    is_repeat: bool,
}

pub(super) struct NewTurn<'a> {
    pub run: Uuid,
    pub chat: Uuid,
    pub parent: Option<Uuid>,
    pub text: &'a str,
    pub subject: &'a str,
    pub attachments: &'a [Uuid],
    pub clears: bool,
}

impl Chats {
    /// Gives the id of the turn's run.
    pub async fn send(&self, by: Caller, chat: Uuid, message: NewMessage) -> Result<Uuid> {
        if message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::new(Kind::TooLarge, "The message is larger than 1 MiB.").at("text"));
        }
        let chats = self.clone();
        db::uninterrupted(async move {
            match (CommandLine::read(&message.text), message.attachments.as_deref().unwrap_or_default()) {
                (Some(line), []) => return chats.command(&by, chat, &message.text, line).await,
                (Some(CommandLine::Slash(..)), _) => {
                    return Err(Error::invalid("attachments", "A command takes no files."));
                }
                _ => {}
            }
            let (run, turn) = chats.begin(by, chat, message).await?;
            let id = run.id();
            tokio::spawn(chats.see_through(run, turn));
            Ok(id)
        })
        .await
    }

    async fn begin(&self, by: Caller, id: Uuid, mut message: NewMessage) -> Result<(Run, Begun)> {
        message.text = field::storable(&message.text);
        let mut tx = self.pool.begin().await?;
        let chat = lock(&mut tx, by.id, id).await?;
        let (parent, kept, is_repeat) = match message.replaces {
            None => (head_of(&mut tx, id).await?, Vec::new(), false),
            Some(old) => sqlx::query!(
                r#"SELECT parent_id, attachments, message AS "message: Json<Parts>" FROM turns
                   WHERE run_id = $1 AND chat_id = $2"#,
                old,
                id
            )
            .fetch_optional(&mut *tx)
            .await?
            .map(|old| (old.parent_id, old.attachments, old.message.text() == message.text))
            .ok_or_else(|| no_such_turn("replaces", old))?,
        };
        let ids = message.attachments.take().unwrap_or(kept);
        let attached = attachments::claim(&mut tx, by.id, id, &ids).await?;
        let subject = match message.text.trim() {
            "" if attached.is_empty() => return Err(Error::invalid("text", "The message is empty.")),
            "" => attached.iter().map(|one| one.name.as_str()).collect::<Vec<_>>().join(", "),
            text => text.to_owned(),
        };
        let agent = match (&message.correct_agent, chat.agent.as_deref()) {
            (Some(right), _) => {
                let agent =
                    agents::answering(&mut tx, Some(right.trim())).await.map_err(|error| error.at("correct_agent"))?;
                sqlx::query!("UPDATE chats SET agent = $2 WHERE id = $1", id, agent.name).execute(&mut *tx).await?;
                Some(agent)
            }
            (None, Some(AUTO)) => None,
            (None, named) => Some(agents::answering(&mut tx, named).await?),
        };
        let route = chat.route.as_deref().or(agent.as_ref().map(|agent| &*agent.route));
        route.map(|route| self.require_sight(route, &attached)).transpose()?;
        let new = NewRun {
            by: &by,
            kind: RunKind::Turn,
            chat: Some(id),
            agent: agent.as_ref().map(|agent| &*agent.name),
            route,
        };
        let run = self.runs.start(&mut tx, new).await?;
        let (text, attachments) = (&message.text, &ids);
        NewTurn { run: run.id(), chat: id, parent, text, subject: &subject, attachments, clears: false }
            .store(&mut tx)
            .await?;
        tx.commit().await?;
        Ok((run, Begun { by, chat, agent, message, attached, subject, is_repeat }))
    }

    async fn see_through(self, run: Run, turn: Begun) {
        let outcome = async {
            let agent = self.settle_agent(&run, &turn).await?;
            self.answer(&run, &turn, &agent).await.map(|()| agent)
        };
        let (outcome, Begun { by, chat, message, subject, .. }) = (outcome.await, &turn);
        // Begun before the turn ends, so that whoever sees that end can also see that a title is coming.
        let title_run = if outcome.is_ok() { self.begin_title(by, chat.id).await.ok().flatten() } else { None };
        let learns = outcome.as_ref().is_ok_and(|agent| agent.memory) && !message.text.trim().is_empty();
        let memory_run = if learns { self.memories.begin_learning(by, chat.id).await.ok().flatten() } else { None };
        let _ = run.finish(outcome.map(drop)).await;
        if let Some(run) = title_run {
            self.write_title(run, chat.id, subject).await;
        }
        if let Some(run) = memory_run {
            self.memories.learn(run, by.id, &message.text).await;
        }
    }

    /// Dispatches, or learns from a correction.
    async fn settle_agent(&self, run: &Run, turn: &Begun) -> Result<Agent, EarlyEnd> {
        let Begun { by, chat, message, subject, .. } = turn;
        let Some(agent) = turn.agent.clone() else {
            let (agent, _) = self.agents.dispatch(run, by, subject).await?;
            sqlx::query!(
                "UPDATE chats SET agent = name FROM agents WHERE id = $1 AND agent_choice = 'auto' AND name = $2",
                chat.id,
                agent.name
            )
            .execute(&self.pool)
            .await?;
            self.require_sight(chat.route.as_ref().unwrap_or(&agent.route), &turn.attached)?;
            return Ok(agent);
        };
        if message.correct_agent.is_some() {
            let reason = match self.agents.learn(by, &agent.name, subject).await {
                Ok(()) => "You chose it, and the message was kept as an example.".to_owned(),
                Err(error) => format!("You chose it. The message could not be kept as an example: {error}"),
            };
            run.note_dispatch(Dispatch { agent: agent.name.clone(), method: DispatchMethod::Corrected, reason });
        } else if let Some(old) = message.replaces.filter(|_| turn.is_repeat) {
            // So that the choice can still be corrected.
            let dispatch = self.runs.get(by.id, old).await?.dispatch;
            dispatch.into_iter().filter(|old| old.agent == agent.name).for_each(|same| run.note_dispatch(same));
        }
        Ok(agent)
    }

    async fn answer(&self, run: &Run, Begun { by, chat, message, .. }: &Begun, agent: &Agent) -> Result<(), EarlyEnd> {
        let route = chat.route.as_deref().unwrap_or(&agent.route);
        let mut chosen = (chat.route.is_some() || message.main_route).then_some(route);
        if message.main_route {
            run.note_tier(Tier::Complex, "You asked for the main route.".to_owned());
            if let Some(old) = message.replaces {
                self.agents.take_back_saving(by.id, &self.runs.get(by.id, old).await?, route).await?;
            }
        }
        let mut history = self.history(by.id, run.id(), chat.endless, route).await?;
        let window = self.gateway.window(route, Some(chat.id)).await?;
        let (mut shortening, mut overflows) = (window.and_then(|window| history.to_fit(window, chat.endless)), 0);
        loop {
            if let Some(how) = shortening {
                self.shorten(run, &mut history, how).await?;
            }
            let outcome = self.agents.answer(run, by, agent, chosen, history.conversation()).await;
            let is_too_long = matches!(&outcome, Err(EarlyEnd::Failed(error)) if error.kind == Kind::TooLong);
            // Once tools have run, another try would give them a new cap.
            if !is_too_long || overflows == MAX_OVERFLOWS || run.output().tool_calls().next().is_some() {
                return outcome;
            }
            (shortening, chosen, overflows) = (history.after_overflow(chat.endless), Some(route), overflows + 1);
            if shortening.is_none() {
                return outcome;
            }
        }
    }

    fn require_sight(&self, route: &str, attached: &[Attachment]) -> Result<()> {
        let Some(image) = attached.iter().find(|one| one.is_image && !self.gateway.can_see(route)) else {
            return Ok(());
        };
        let message =
            format!("No model on the route “{route}” reads images. Remove “{}”, or choose another route.", image.name);
        Err(Error::invalid("attachments", message))
    }
}

impl NewTurn<'_> {
    /// Until a model has named the chat, its title is its first message, or its first command if it has no message.
    pub async fn store(self, tx: &mut PgConnection) -> sqlx::Result<()> {
        sqlx::query!(
            "WITH turn AS (INSERT INTO turns (run_id, chat_id, parent_id, message, attachments, clears)
                           VALUES ($1, $2, $3, $4, $6, $7))
             UPDATE chats SET head_id = $1, updated_at = now(),
                 title = CASE WHEN NOT title_settled
                                   AND ($3::uuid IS NULL
                                        OR $1 = (SELECT id FROM runs WHERE chat_id = $2 AND kind = 'turn' ORDER BY id LIMIT 1))
                              THEN $5 ELSE title END
             WHERE id = $2",
            self.run,
            self.chat,
            self.parent,
            Json([Part::text(self.text)]) as _,
            title::provisional(self.subject),
            self.attachments,
            self.clears
        )
        .execute(tx)
        .await?;
        Ok(())
    }
}

pub(super) async fn head_of(tx: &mut PgConnection, chat: Uuid) -> sqlx::Result<Option<Uuid>> {
    sqlx::query_scalar!("SELECT head_id FROM chats WHERE id = $1", chat).fetch_one(tx).await
}
