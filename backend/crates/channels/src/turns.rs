//! Makes a turn of each recorded message, and puts its end in the outbox.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{
    AUTO, ChatSettings, Command, CommandLine, MAX_ATTACHMENTS, NewMessage, Part, Run, RunKind,
    Status,
};
use waypost_chat::plain;
use waypost_core::error::{Error, Result};
use waypost_runs::Event;
use waypost_store::auth::{Caller, RunReader};

use super::links::Line;
use super::messenger::{Cause, File, Message};
use super::{Channels, outbox};

/// Each messenger shows it for at least 5 s.
const TYPING: Duration = Duration::from_secs(4);
/// The photos of an album come as messages of their own, close together.
const ALBUM_WAIT: Duration = Duration::from_millis(1500);
const LOOK_AGAIN: Duration = Duration::from_millis(200);
const DOWNLOAD_TRIES: u32 = 4;

/// Markdown, and the lines under it.
type Reply = (String, String);

impl Channels {
    pub(super) async fn answer_next(&self, link: Uuid, is_urgent: bool) -> Result<()> {
        let (Some(line), Some((ids, message))) =
            (self.line(link).await?, self.next(link, is_urgent).await?)
        else {
            return Ok(());
        };
        let reply = match self
            .auth
            .acting_for(line.user, format!("the channel “{}”", line.channel))
            .await?
        {
            None => None,
            Some(by) => tokio::select! {
                reply = self.reply(&line, by, ids[0], message) => Some(reply?),
                never = self.keep_typing(&line), if !is_urgent => never,
            },
        };
        let mut tx = self.pool.begin().await?;
        let is_linked = sqlx::query!("UPDATE inbox SET message = NULL WHERE id = ANY($1)", &ids)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            > 0;
        if let Some((markdown, footer)) = reply.filter(|_| is_linked) {
            outbox::put(&mut tx, link, &markdown, &footer).await?;
        }
        Ok(tx.commit().await?)
    }

    /// An album is one message, from several rows.
    async fn next(&self, link: Uuid, is_urgent: bool) -> Result<Option<(Vec<Uuid>, Message)>> {
        let waiting = async || {
            let rows = sqlx::query!(
                r#"SELECT id, message AS "message!: Json<Message>" FROM inbox
                   WHERE link_id = $1 AND is_urgent = $2 AND message IS NOT NULL ORDER BY id LIMIT $3"#,
                link,
                is_urgent,
                MAX_ATTACHMENTS as i64
            );
            rows.map(|row| (row.id, row.message.0))
                .fetch_all(&self.pool)
                .await
        };
        let Some((id, mut message)) = waiting().await?.into_iter().next() else {
            return Ok(None);
        };
        let mut ids = vec![id];
        if let Some(album) = message.album.clone() {
            tokio::time::sleep(ALBUM_WAIT).await;
            for (id, part) in waiting()
                .await?
                .into_iter()
                .skip(1)
                .take_while(|(_, part)| part.album.as_ref() == Some(&album))
            {
                ids.push(id);
                message.files.extend(part.files);
                message.text = format!("{}\n{}", message.text, part.text).trim().to_owned();
            }
        }
        Ok(Some((ids, message)))
    }

    /// A turn that this message began before a restart is followed, and never begun again.
    async fn reply(
        &self,
        line: &Line,
        by: Caller,
        origin: Uuid,
        message: Message,
    ) -> Result<Reply> {
        let run = match self.chats.begun_by(origin).await? {
            Some(sent) => sent.run_id,
            None if self.is_late_stop(line, origin, &message).await? => {
                return Ok((
                    "The answer had already ended, so nothing was stopped. /stop stops all."
                        .to_owned(),
                    String::new(),
                ));
            }
            None => match self.begin(line, by, origin, message).await {
                Ok(run) => run,
                Err(error) => return Ok((plain(&error.message), String::new())),
            },
        };
        let mut events = std::pin::pin!(
            self.runs
                .follow(RunReader::owner(line.user), run, 0)
                .await?
        );
        while let Some((_, event)) = events.try_next().await? {
            if let Event::End(run) = event {
                return Ok(told(*run, line.receipts));
            }
        }
        Err(Error::conflict("The server is shutting down."))
    }

    async fn begin(
        &self,
        line: &Line,
        by: Caller,
        origin: Uuid,
        Message {
            mut text,
            files,
            is_forwarded,
            ..
        }: Message,
    ) -> Result<Uuid> {
        let mut attachments = Vec::new();
        // Somebody else wrote it, so it is fenced like a file, and is never a command.
        if is_forwarded && !text.is_empty() {
            attachments.push(
                self.chats
                    .attach(
                        by.id,
                        "Forwarded message.txt",
                        std::mem::take(&mut text).as_bytes(),
                    )
                    .await?
                    .id,
            );
        }
        for file in &files {
            attachments.push(
                self.chats
                    .attach(by.id, &file.name, &self.download(line, file).await?)
                    .await?
                    .id,
            );
        }
        let message = NewMessage {
            text,
            attachments: Some(attachments),
            ..NewMessage::default()
        };
        loop {
            match self
                .chats
                .send(
                    by.clone(),
                    self.chat_of(line).await?,
                    message.clone(),
                    Some(origin),
                )
                .await
            {
                // To a message from the web.
                Err(error) if error == waypost_runs::still_answering() => {
                    tokio::time::sleep(LOOK_AGAIN).await
                }
                sent => return sent,
            }
        }
    }

    /// A bare `stop` that was sent while an answer was on its way is about that answer, and must not end the person's
    /// other runs because the answer has not quite begun, or has just ended.
    async fn is_late_stop(&self, line: &Line, origin: Uuid, message: &Message) -> Result<bool> {
        if CommandLine::read(&message.text) != Some(CommandLine::Bare(Command::Stop))
            || !message.files.is_empty()
            || message.is_forwarded
        {
            return Ok(false);
        }
        let (mut has_waited, chat) = (false, self.chat_of(line).await?);
        loop {
            let now = sqlx::query!(
                r#"SELECT EXISTS (SELECT FROM inbox WHERE link_id = $1 AND id < $2 AND message IS NOT NULL) AS "is_coming!",
                          EXISTS (SELECT FROM outbox WHERE link_id = $1 AND is_reply)
                          OR EXISTS (SELECT FROM runs, inbox WHERE (chat_id, kind, inbox.id) = ($3, 'turn', $2)
                                     AND finished_at > received_at - interval '5 s') AS "is_leaving!""#,
                line.id,
                origin,
                chat
            );
            let now = now.fetch_one(&self.pool).await?;
            if waypost_runs::running_in(&mut *self.pool.acquire().await?, chat)
                .await?
                .iter()
                .any(|(_, kind)| *kind == RunKind::Turn)
            {
                return Ok(false);
            } else if !now.is_coming {
                return Ok(has_waited || now.is_leaving);
            }
            has_waited = true;
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// A new one, if there is none or it was deleted.
    async fn chat_of(&self, line: &Line) -> Result<Uuid> {
        let known = sqlx::query_scalar!("SELECT chat_id FROM links WHERE id = $1", line.id)
            .fetch_optional(&self.pool)
            .await?;
        if let Some(chat) = known.ok_or_else(|| Error::not_found("link", line.id))? {
            return Ok(chat);
        }
        let settings = ChatSettings {
            agent: Some(AUTO.to_owned()),
            title: Some(line.channel.clone()),
            endless: true,
            route: None,
        };
        let new = self.chats.create(line.user, settings).await?.id;
        let kept = sqlx::query_scalar!(
            "UPDATE links SET chat_id = coalesce(chat_id, $2) WHERE id = $1 RETURNING chat_id",
            line.id,
            new
        );
        let kept = kept.fetch_optional(&self.pool).await?.flatten();
        // The other lane was first.
        if kept != Some(new) {
            self.chats.delete(line.user, new).await?;
        }
        kept.ok_or_else(|| Error::not_found("link", line.id))
    }

    async fn download(&self, line: &Line, file: &File) -> Result<Vec<u8>> {
        let mut failures = 0;
        loop {
            match async { self.messenger(&line.access).await?.download(file).await }.await {
                Ok(bytes) => return Ok(bytes),
                Err(trouble)
                    if trouble.cause == Cause::Passing && failures + 1 < DOWNLOAD_TRIES =>
                {
                    tokio::time::sleep(trouble.wait(failures)).await
                }
                Err(trouble) => {
                    return Err(Error::invalid(
                        "attachments",
                        format!("“{}” could not be fetched. {}", file.name, trouble.message),
                    ));
                }
            }
            failures += 1;
        }
    }

    async fn keep_typing<Never>(&self, line: &Line) -> Never {
        loop {
            let shown = async {
                self.messenger(&line.access)
                    .await?
                    .show_typing(line.address)
                    .await
            };
            tokio::time::sleep(
                shown
                    .await
                    .map_or_else(|trouble| trouble.wait(0).max(TYPING), |()| TYPING),
            )
            .await;
        }
    }
}

fn told(run: Run, with_receipt: bool) -> Reply {
    let notices = run.output.0.iter().filter_map(|part| {
        if let Part::Notice { text } = part {
            Some(text.clone())
        } else {
            None
        }
    });
    let again = (run.status == Status::Interrupted)
        .then(|| "Send the message again to try once more.".to_owned());
    let receipt = (with_receipt && run.kind == RunKind::Turn).then(|| run.receipt().join(" · "));
    let footer = notices
        .chain(run.ending())
        .chain(again)
        .chain(receipt)
        .collect::<Vec<_>>()
        .join("\n");
    (run.answer, footer)
}
