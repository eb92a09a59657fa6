//! Chats: what a person chooses about one, and its turns, commands, context, title and export.

mod answer;
mod attachments;
mod commands;
mod context;
mod export;
mod idempotency;
mod reports;
mod search;
mod summary;
mod title;
mod transcript;
mod turn;

use sqlx::{PgConnection, PgPool};
use uuid::Uuid;
use waypost_agents::Agents;
use waypost_agents::memory::Memories;
use waypost_api::{AUTO, Chat, ChatSettings, ModelKind};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_gateway::Gateway;
use waypost_runs::Runs;
use waypost_tools::Tools;

pub use self::attachments::MAX_IMAGE_BYTES;
pub use self::context::{conversation, is_outside};
pub use self::export::markdown;
pub use self::reports::plain;

const MAX_TITLE_CHARS: usize = 200;

#[derive(Clone)]
pub struct Chats {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
    agents: Agents,
    memories: Memories,
    tools: Tools,
}

impl Chats {
    pub fn new(
        pool: PgPool,
        runs: Runs,
        gateway: Gateway,
        agents: Agents,
        memories: Memories,
        tools: Tools,
    ) -> Self {
        Self {
            pool,
            runs,
            gateway,
            agents,
            memories,
            tools,
        }
    }

    pub async fn create(&self, owner: Uuid, sent: ChatSettings) -> Result<Chat> {
        let mut connection = self.pool.acquire().await?;
        let sent = ChatSettings {
            title: sent.title.filter(|title| !title.trim().is_empty()),
            ..sent
        };
        let ChatSettings {
            agent,
            route,
            title,
            endless,
        } = checked(&mut connection, sent, &ChatSettings::default()).await?;
        let chat = sqlx::query_as!(
            Chat,
            "INSERT INTO chats (id, owner_id, title, title_settled, agent, auto, route, endless)
             VALUES ($1, $2, coalesce($3, ''), $3 IS NOT NULL, nullif($4, 'auto'), $4 IS NOT DISTINCT FROM 'auto', $5, $6)
             RETURNING id, title, agent_choice AS agent, auto, route, endless, updated_at",
            Uuid::now_v7(),
            owner,
            title,
            agent,
            route,
            endless
        );
        Ok(chat.fetch_one(&mut *connection).await?)
    }

    /// `edit` sees no title, and any that it gives is kept from then on.
    pub async fn change(
        &self,
        owner: Uuid,
        id: Uuid,
        edit: impl FnOnce(&ChatSettings) -> Result<ChatSettings>,
    ) -> Result<Chat> {
        let mut tx = self.pool.begin().await?;
        let saved = lock(&mut tx, owner, id).await?.settings();
        let ChatSettings {
            agent,
            route,
            title,
            endless,
        } = checked(&mut tx, edit(&saved)?, &saved).await?;
        let chat = sqlx::query_as!(
            Chat,
            "UPDATE chats SET title = coalesce($2, title), title_settled = title_settled OR $2 IS NOT NULL,
                 agent = nullif($3, 'auto'), route = $4, endless = $5,
                 auto = $3 IS NOT DISTINCT FROM 'auto' OR (auto AND $3 IS NOT DISTINCT FROM agent AND $3 IS NOT NULL)
             WHERE id = $1 RETURNING id, title, agent_choice AS agent, auto, route, endless, updated_at",
            id,
            title,
            agent,
            route,
            endless
        )
        .fetch_one(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(chat)
    }

    /// Erases everything that was said. The runs keep their steps, so the spend stays in the ledger.
    pub async fn delete(&self, owner: Uuid, id: Uuid) -> Result<()> {
        // A run writes its output as it ends, and may need the chat's row to get there, so each is
        // stopped first, with the row unlocked.
        let mut stopped = Vec::new();
        loop {
            let mut tx = self.pool.begin().await?;
            lock(&mut tx, owner, id).await?;
            let running = waypost_runs::running_in(&mut tx, id).await?;
            if let Some((run, _)) = running.into_iter().find(|(run, _)| !stopped.contains(run)) {
                tx.rollback().await?;
                self.runs.stop(owner, run).await?;
                stopped.push(run);
                continue;
            }
            waypost_runs::erase_text_of_chat(&mut tx, id).await?;
            sqlx::query!("DELETE FROM chats WHERE id = $1", id)
                .execute(&mut *tx)
                .await?;
            return Ok(tx.commit().await?);
        }
    }
}

/// Changes to one chat take turns.
async fn lock(tx: &mut PgConnection, owner: Uuid, id: Uuid) -> Result<Chat> {
    let chat = sqlx::query_as!(
        Chat,
        "SELECT id, title, agent_choice AS agent, auto, route, endless, updated_at FROM chats
         WHERE id = $1 AND owner_id = $2 FOR UPDATE",
        id,
        owner
    );
    chat.fetch_optional(tx)
        .await?
        .ok_or_else(|| Error::not_found("chat", id))
}

/// Checks only what differs from `saved`, so that a chat whose agent has been disabled can still be renamed.
async fn checked(
    connection: &mut PgConnection,
    mut sent: ChatSettings,
    saved: &ChatSettings,
) -> Result<ChatSettings> {
    if let Some(title) = &mut sent.title {
        *title = field::excerpt(
            &field::text("title", title, MAX_TITLE_CHARS)?,
            MAX_TITLE_CHARS,
        );
        if title.is_empty() {
            return Err(Error::invalid("title", "Enter a title."));
        }
    }
    if let Some(agent) = sent
        .agent
        .as_mut()
        .filter(|agent| saved.agent.as_ref() != Some(agent))
    {
        *agent = match agent.trim() {
            name if name.eq_ignore_ascii_case(AUTO) => AUTO.to_owned(),
            name => {
                waypost_agents::answering(connection, Some(name))
                    .await?
                    .name
            }
        };
    }
    if let Some(route) = sent
        .route
        .as_mut()
        .filter(|route| saved.route.as_ref() != Some(route))
    {
        let routes = waypost_gateway::routes_in(connection).await?;
        *route = waypost_gateway::route_of_kind(&routes, route, ModelKind::Chat)
            .map_err(|error| error.at("route"))?;
    }
    Ok(sent)
}
