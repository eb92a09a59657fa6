//! Reads a chat's tree of turns as one line of conversation, and moves that line to another version.

use chrono::Utc;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Attachment, Chat, Parts, RunKind, Transcript, Turn};
use waypost_core::error::{Error, Result};
use waypost_store::auth::RunReader;

use super::context::{Stored, beginning};
use super::{Chats, lock};

impl Chats {
    pub async fn transcript(&self, owner: Uuid, id: Uuid) -> Result<Transcript> {
        let gone = || Error::not_found("chat", id);
        let head = sqlx::query_scalar!(
            "SELECT head_id FROM chats WHERE id = $1 AND owner_id = $2",
            id,
            owner
        );
        let line = self
            .line_to(
                owner,
                head.fetch_optional(&self.pool).await?.ok_or_else(gone)?,
                None,
            )
            .await?;
        // After the turns and in one statement, so that the title of a turn that has ended is either read or announced.
        let row = sqlx::query!(
            "SELECT title, agent_choice, auto, route, endless, updated_at,
                    (SELECT id FROM runs WHERE chat_id = $1 AND status = 'running' AND kind = 'title' LIMIT 1) AS title_run_id
             FROM chats WHERE id = $1",
            id
        )
        .fetch_optional(&self.pool)
        .await?
        .ok_or_else(gone)?;
        let (title, agent, auto, route, endless) = (
            row.title,
            row.agent_choice,
            row.auto,
            row.route,
            row.endless,
        );
        Ok(Transcript {
            chat: Chat {
                id,
                title,
                agent,
                auto,
                route,
                endless,
                updated_at: row.updated_at,
            },
            context: beginning(&line, self.limits(endless).await?, Utc::now())
                .map(|(_, context)| context),
            turns: line.into_iter().map(|stored| stored.turn).collect(),
            earlier_turns: 0,
            title_run_id: row.title_run_id,
        })
    }

    /// Continues the chat from this version of a turn, with the newest turns that followed it.
    pub async fn choose_version(&self, owner: Uuid, id: Uuid, version: Uuid) -> Result<Transcript> {
        let mut tx = self.pool.begin().await?;
        lock(&mut tx, owner, id).await?;
        if waypost_runs::running_in(&mut tx, id)
            .await?
            .iter()
            .any(|(_, kind)| *kind == RunKind::Turn)
        {
            return Err(waypost_runs::still_answering());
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

    /// Oldest first. `most` counts the turns that are no commands.
    pub(super) async fn line_to(
        &self,
        owner: Uuid,
        last: Option<Uuid>,
        most: Option<u32>,
    ) -> Result<Vec<Stored>> {
        let rows = sqlx::query!(
            r#"WITH RECURSIVE line AS (
                   SELECT *, 0 AS back, 1 AS said FROM turns WHERE run_id = $1
                   UNION ALL SELECT turns.*, back + 1, said + (SELECT kind = 'turn' FROM runs WHERE id = turns.run_id)::int
                   FROM turns JOIN line ON turns.run_id = line.parent_id WHERE said < $2::bigint)
               SELECT run_id AS "run_id!", message AS "message!: Json<Parts>", clears AS "clears!", summary,
                      (SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'name', name, 'is_image', image_type IS NOT NULL)
                                                 ORDER BY array_position(line.attachments, id)), '[]')
                       FROM attachments WHERE id = ANY(line.attachments)) AS "attachments!: Json<Vec<Attachment>>",
                      array(SELECT run_id FROM turns WHERE parent_id = line.parent_id
                            UNION ALL SELECT run_id FROM turns
                            WHERE line.parent_id IS NULL AND chat_id = line.chat_id AND parent_id IS NULL
                            ORDER BY 1) AS "versions!"
               FROM line ORDER BY back DESC"#,
            last,
            most.map_or(i64::MAX, i64::from)
        )
        .fetch_all(&self.pool)
        .await?;
        let runs = self
            .runs
            .get_many(
                RunReader::owner(owner),
                &rows.iter().map(|row| row.run_id).collect::<Vec<_>>(),
            )
            .await?;
        let turns = rows.into_iter().zip(runs).map(|(row, run)| Stored {
            turn: Turn {
                text: row.message.text(),
                attachments: row.attachments.0,
                run,
                versions: row.versions,
            },
            clears: row.clears,
            summary: row.summary,
        });
        Ok(turns.collect())
    }
}

pub(super) fn no_such_turn(field: &str, run: Uuid) -> Error {
    Error::invalid(field, format!("This chat has no turn with the run {run}."))
}
