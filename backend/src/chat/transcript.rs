//! Reads a chat's tree of turns as one line of conversation, and moves that line to another version.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Attachment, Chat, Part, Parts, Reference, ReferenceKind, RunKind, Status, Transcript, Turn};

use super::{Chats, lock};
use crate::agents::Conversation;
use crate::error::{Error, Result};
use crate::runs;

impl Chats {
    pub async fn transcript(&self, owner: Uuid, id: Uuid) -> Result<Transcript> {
        // In this order, a title that is written meanwhile is either read or announced.
        let running = runs::running_in(&mut *self.pool.acquire().await?, id).await?;
        let row = sqlx::query!(
            "SELECT title, agent, route, updated_at, head_id FROM chats WHERE id = $1 AND owner_id = $2",
            id,
            owner
        )
        .fetch_optional(&self.pool)
        .await?
        .ok_or_else(|| Error::not_found("chat", id))?;
        let turns = self.line_to(owner, row.head_id).await?;
        Ok(Transcript {
            chat: Chat { id, title: row.title, agent: row.agent, route: row.route, updated_at: row.updated_at },
            turns,
            title_run_id: running.into_iter().find(|(_, kind)| *kind == RunKind::Title).map(|(run, _)| run),
        })
    }

    /// Continues the chat from this version of a turn, with the newest turns that followed it.
    pub async fn choose_version(&self, owner: Uuid, id: Uuid, version: Uuid) -> Result<Transcript> {
        let mut tx = self.pool.begin().await?;
        lock(&mut tx, owner, id).await?;
        if runs::running_in(&mut tx, id).await?.iter().any(|(_, kind)| *kind == RunKind::Turn) {
            return Err(runs::still_answering());
        }
        // A turn is newer than its parent, so the newest of all is the end of a line.
        sqlx::query!(
            "WITH RECURSIVE later AS (SELECT run_id FROM turns WHERE run_id = $2 AND chat_id = $1
                                      UNION ALL SELECT turns.run_id FROM turns JOIN later ON parent_id = later.run_id)
             UPDATE chats SET head_id = newest.run_id FROM (SELECT run_id FROM later ORDER BY 1 DESC LIMIT 1) AS newest
             WHERE id = $1 RETURNING id",
            id,
            version
        )
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(|| no_such_turn("run_id", version))?;
        tx.commit().await?;
        self.transcript(owner, id).await
    }

    /// Everything that was said up to and including a turn.
    pub(super) async fn conversation(&self, owner: Uuid, last: Uuid, route: &str) -> Result<Conversation> {
        let turns = self.line_to(owner, Some(last)).await?;
        let ids: Vec<_> = turns.iter().flat_map(|turn| &turn.attachments).map(|attachment| attachment.id).collect();
        let (contents, can_see) = (self.contents(owner, &ids).await?, self.gateway.can_see(route));
        let mut conversation = Conversation::default();
        for Turn { text, attachments, run, .. } in turns {
            // An image that a provider refused would otherwise fail every later turn.
            let shows_images = can_see && run.status != Status::Failed;
            let attached =
                attachments.iter().filter_map(|one| contents.get(&one.id)).map(|content| content.part(shows_images));
            conversation.prompt.push_message(attached.chain((!text.is_empty()).then(|| Part::text(&text))).collect());
            conversation.prompt.push_output(&run.output);
            conversation.add_typed(text);
            conversation.addresses.add_found(run.output.tool_results().flat_map(|result| &result.read));
            let attached =
                attachments.into_iter().map(|one| Reference::new(ReferenceKind::Attachment, &one.name, &one.name));
            conversation.attachments.extend(attached);
        }
        Ok(conversation)
    }

    /// Oldest first.
    async fn line_to(&self, owner: Uuid, last: Option<Uuid>) -> Result<Vec<Turn>> {
        let rows = sqlx::query!(
            r#"WITH RECURSIVE line AS (
                   SELECT *, 0 AS back FROM turns WHERE run_id = $1
                   UNION ALL SELECT turns.*, back + 1 FROM turns JOIN line ON turns.run_id = line.parent_id)
               SELECT run_id AS "run_id!", message AS "message!: Json<Parts>",
                      (SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'name', name, 'is_image', image_type IS NOT NULL)
                                                 ORDER BY array_position(line.attachments, id)), '[]')
                       FROM attachments WHERE id = ANY(line.attachments)) AS "attachments!: Json<Vec<Attachment>>",
                      array(SELECT run_id FROM turns WHERE parent_id = line.parent_id
                            UNION ALL SELECT run_id FROM turns
                            WHERE line.parent_id IS NULL AND chat_id = line.chat_id AND parent_id IS NULL
                            ORDER BY 1) AS "versions!"
               FROM line ORDER BY back DESC"#,
            last
        )
        .fetch_all(&self.pool)
        .await?;
        let runs = self.runs.get_many(owner, &rows.iter().map(|row| row.run_id).collect::<Vec<_>>()).await?;
        let turns = rows.into_iter().zip(runs).map(|(row, run)| Turn {
            text: row.message.text(),
            attachments: row.attachments.0,
            run,
            versions: row.versions,
        });
        Ok(turns.collect())
    }
}

pub(super) fn no_such_turn(field: &str, run: Uuid) -> Error {
    Error::invalid(field, format!("This chat has no turn with the run {run}."))
}
