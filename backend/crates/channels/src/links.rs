//! Lists, changes and removes links. A link ties one messenger account to one person in Waypost.

use uuid::Uuid;
use waypost_api::{ChannelKind, Link, LinkSettings};
use waypost_core::error::{Error, Result};

use crate::service::{BotConfig, Channels};

/// A link, together with everything that it takes to answer on it.
pub(crate) struct Conversation {
    pub link: Uuid,
    pub user: Uuid,
    /// This is the messenger's id for the conversation.
    pub address: i64,
    pub shows_receipts: bool,
    pub channel_name: String,
    pub bot: BotConfig,
}

impl Channels {
    pub async fn links(&self, user: Uuid) -> Result<Vec<Link>> {
        let links = sqlx::query_as!(
            Link,
            "SELECT l.id, name AS channel, account_name, chat_id, receipts, l.problem, linked_at
             FROM links l
             JOIN channels c ON c.id = channel_id
             WHERE user_id = $1
             ORDER BY l.id",
            user
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(links)
    }

    pub async fn change_link(
        &self,
        user: Uuid,
        id: Uuid,
        edit: impl FnOnce(&LinkSettings) -> Result<LinkSettings>,
    ) -> Result<Link> {
        let link = self
            .links(user)
            .await?
            .into_iter()
            .find(|link| link.id == id)
            .ok_or_else(|| Error::not_found("link", id))?;
        let saved = LinkSettings {
            receipts: link.receipts,
        };
        let LinkSettings { receipts } = edit(&saved)?;

        sqlx::query!("UPDATE links SET receipts = $2 WHERE id = $1", id, receipts)
            .execute(&self.pool)
            .await?;
        Ok(Link { receipts, ..link })
    }

    /// Deletes a link. Its chat is kept.
    pub async fn unlink(&self, user: Uuid, id: Uuid) -> Result<()> {
        sqlx::query!(
            "DELETE FROM links WHERE id = $1 AND user_id = $2 RETURNING id",
            id,
            user
        )
        .fetch_optional(&self.pool)
        .await?
        .ok_or_else(|| Error::not_found("link", id))?;
        Ok(())
    }

    /// Returns `None` if the link has been deleted.
    pub(crate) async fn conversation(&self, link: Uuid) -> sqlx::Result<Option<Conversation>> {
        sqlx::query!(
            r#"SELECT user_id, address, receipts, name, channel_id, kind AS "kind: ChannelKind",
                      base_url, credential_ref
               FROM links l JOIN channels c ON c.id = channel_id WHERE l.id = $1"#,
            link
        )
        .map(|row| Conversation {
            link,
            user: row.user_id,
            address: row.address,
            shows_receipts: row.receipts,
            channel_name: row.name,
            bot: BotConfig {
                id: row.channel_id,
                kind: row.kind,
                base_url: row.base_url,
                credential_ref: row.credential_ref,
            },
        })
        .fetch_optional(&self.pool)
        .await
    }
}
