//! One turn: the message is committed with its run, and the answer then goes on whatever becomes of the request.

use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{
    AUTO, Agent, Attachment, Chat, CommandLine, Dispatch, DispatchMethod, MAX_MESSAGE_BYTES,
    NewMessage, Part, Parts, RunKind,
};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_core::field;
use waypost_runs::{NewRun, Run};
use waypost_store::auth::Caller;
use waypost_store::db;

use super::transcript::no_such_turn;
use super::{Chats, attachments, idempotency, lock, title};

pub(super) const SENT_UP: &str = "You asked for the main route.";

/// A turn whose message is stored.
pub(super) struct Begun {
    pub by: Caller,
    pub chat: Chat,
    /// `None` if the message chooses it.
    pub agent: Option<Agent>,
    pub message: NewMessage,
    pub attached: Vec<Attachment>,
    /// The text, or else the attachments' names.
    pub subject: String,
    pub replaced: Option<Replaced>,
}

/// The turn that a new one is a version of.
pub(super) struct Replaced {
    /// Whether their texts are.
    pub is_same: bool,
    pub is_newest: bool,
    pub was_sent_up: bool,
    pub dispatch: Option<Dispatch>,
}

pub(super) struct NewTurn<'a> {
    pub run: Uuid,
    pub chat: Uuid,
    pub parent: Option<Uuid>,
    pub text: &'a str,
    pub subject: &'a str,
    pub attachments: &'a [Uuid],
    pub clears: bool,
    pub origin: Option<Uuid>,
}

impl Chats {
    /// Gives the id of the turn's run. An `origin` is committed with the turn, for a sender that must know after a crash.
    pub async fn send(
        &self,
        by: Caller,
        chat: Uuid,
        message: NewMessage,
        origin: Option<Uuid>,
    ) -> Result<Uuid> {
        if message.text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::new(Kind::TooLarge, "The message is larger than 1 MiB.").at("text"));
        }
        let chats = self.clone();
        db::uninterrupted(async move {
            // A bare word beside a file, or in place of a message, is a message.
            let has_files = message
                .attachments
                .as_ref()
                .is_some_and(|ids| !ids.is_empty());
            match (
                CommandLine::read(&message.text),
                has_files,
                message.replaces,
            ) {
                (Some(line), false, None) => {
                    return chats.command(&by, chat, &message.text, line, origin).await;
                }
                (Some(CommandLine::Slash(..)), true, _) => {
                    return Err(Error::invalid("attachments", "A command takes no files."));
                }
                (Some(CommandLine::Slash(..)), ..) => {
                    return Err(Error::invalid(
                        "replaces",
                        "A command cannot replace a message. Send it as a new one.",
                    ));
                }
                _ => {}
            }
            let (run, turn) = chats.begin(by, chat, message, origin).await?;
            let id = run.id();
            tokio::spawn(chats.see_through(run, turn));
            Ok(id)
        })
        .await
    }

    async fn begin(
        &self,
        by: Caller,
        id: Uuid,
        mut message: NewMessage,
        origin: Option<Uuid>,
    ) -> Result<(Run, Begun)> {
        message.text = field::storable(&message.text);
        let mut tx = self.pool.begin().await?;
        let chat = lock(&mut tx, by.id, id).await?;
        let (parent, kept, replaced) = match message.replaces {
            None => (head_of(&mut tx, id).await?, Vec::new(), None),
            Some(old) => replaced(&mut tx, id, old, &message.text).await?,
        };
        message.main_route |= replaced
            .as_ref()
            .is_some_and(|old| old.is_same && old.was_sent_up);
        let was_chosen = |old: &Replaced| {
            old.dispatch
                .as_ref()
                .is_some_and(|dispatch| dispatch.method != DispatchMethod::Corrected)
        };
        let chooses_anew = chat.auto
            && replaced
                .as_ref()
                .is_some_and(|old| !old.is_same && was_chosen(old));
        let ids = message.attachments.take().unwrap_or(kept);
        let attached = attachments::claim(&mut tx, by.id, id, &ids).await?;
        let subject = match message.text.trim() {
            "" if attached.is_empty() => {
                return Err(Error::invalid("text", "The message is empty."));
            }
            "" => attached
                .iter()
                .map(|one| one.name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
            text => text.to_owned(),
        };
        let agent = match (&message.correct_agent, chat.agent.as_deref()) {
            (Some(right), _) => {
                let agent = waypost_agents::answering(&mut tx, Some(right.trim()))
                    .await
                    .map_err(|error| error.at("correct_agent"))?;
                sqlx::query!("UPDATE chats SET agent = $2 WHERE id = $1", id, agent.name)
                    .execute(&mut *tx)
                    .await?;
                Some(agent)
            }
            (None, Some(AUTO)) => None,
            (None, _) if chooses_anew => {
                sqlx::query!("UPDATE chats SET agent = NULL WHERE id = $1 AND auto", id)
                    .execute(&mut *tx)
                    .await?;
                None
            }
            (None, named) => Some(waypost_agents::answering(&mut tx, named).await?),
        };
        let route = chat
            .route
            .as_deref()
            .or(agent.as_ref().map(|agent| &*agent.route));
        route
            .map(|route| self.require_sight(route, &attached))
            .transpose()?;
        let new = NewRun {
            by: &by,
            kind: RunKind::Turn,
            chat: Some(id),
            agent: agent.as_ref().map(|agent| &*agent.name),
            route,
        };
        let run = self.runs.start(&mut tx, new).await?;
        let (text, attachments) = (&message.text, &ids);
        NewTurn {
            run: run.id(),
            chat: id,
            parent,
            text,
            subject: &subject,
            attachments,
            clears: false,
            origin,
        }
        .store(&mut tx)
        .await?;
        tx.commit().await?;
        Ok((
            run,
            Begun {
                by,
                chat,
                agent,
                message,
                attached,
                subject,
                replaced,
            },
        ))
    }
}

impl NewTurn<'_> {
    /// Until a model has named the chat, its title is its first message, or its first command if it has no message.
    pub async fn store(self, tx: &mut PgConnection) -> Result<()> {
        sqlx::query!(
            "WITH turn AS (INSERT INTO turns (run_id, chat_id, parent_id, message, attachments, clears, origin)
                           VALUES ($1, $2, $3, $4, $6, $7, $8))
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
            self.clears,
            self.origin
        )
        .execute(tx)
        .await
        .on_constraints(|broken| (broken == "turns_origin_once").then(idempotency::already_used))?;
        Ok(())
    }
}

pub(super) async fn head_of(tx: &mut PgConnection, chat: Uuid) -> sqlx::Result<Option<Uuid>> {
    sqlx::query_scalar!("SELECT head_id FROM chats WHERE id = $1", chat)
        .fetch_one(tx)
        .await
}

/// With its parent and its attachments.
async fn replaced(
    tx: &mut PgConnection,
    chat: Uuid,
    old: Uuid,
    text: &str,
) -> Result<(Option<Uuid>, Vec<Uuid>, Option<Replaced>)> {
    let row = sqlx::query!(
        r#"SELECT parent_id, attachments, message AS "message: Json<Parts>", tier_reason,
                  dispatch AS "dispatch: Json<Dispatch>",
                  NOT EXISTS (SELECT FROM turns newer WHERE chat_id = $2 AND run_id > $1
                              AND parent_id IS NOT DISTINCT FROM old.parent_id) AS "is_newest!"
           FROM turns old JOIN runs ON id = run_id WHERE run_id = $1 AND old.chat_id = $2"#,
        old,
        chat
    );
    let row = row
        .fetch_optional(tx)
        .await?
        .ok_or_else(|| no_such_turn("replaces", old))?;
    let replaced = Replaced {
        is_same: row.message.text() == text,
        is_newest: row.is_newest,
        was_sent_up: row.tier_reason.as_deref() == Some(SENT_UP),
        dispatch: row.dispatch.map(|dispatch| dispatch.0),
    };
    Ok((row.parent_id, row.attachments, Some(replaced)))
}
