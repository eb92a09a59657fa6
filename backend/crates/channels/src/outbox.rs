//! Replies on their way out. Each link's go in order, a piece at a time, until the messenger has taken or refused them.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;
use waypost_core::error::Result;

use super::Channels;
use super::markup::{self, Piece};
use super::messenger::Cause;

/// Both messengers ask for about one message a second in a conversation.
const PACE: Duration = Duration::from_secs(1);

pub(super) async fn put(
    connection: &mut PgConnection,
    link: Uuid,
    markdown: &str,
    footer: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO outbox (link_id, markdown, footer, is_reply) VALUES ($1, $2, $3, true)",
        link,
        markdown,
        footer
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// In each of the person's linked chats.
pub async fn tell(connection: &mut PgConnection, user: Uuid, markdown: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO outbox (link_id, markdown)
         SELECT l.id, $2 FROM links l JOIN users u ON u.id = user_id JOIN channels c ON c.id = channel_id
         WHERE user_id = $1 AND u.enabled AND c.enabled",
        user,
        markdown
    )
    .execute(connection)
    .await?;
    Ok(())
}

impl Channels {
    pub(super) async fn deliver_next(&self, link: Uuid) -> Result<()> {
        let next = sqlx::query!(
            r#"SELECT id, markdown, footer, pieces_sent, failures, not_before <= now() AS "is_due!" FROM outbox
               WHERE link_id = $1 ORDER BY id LIMIT 1"#,
            link
        );
        let next = next
            .fetch_optional(&self.pool)
            .await?
            .filter(|next| next.is_due);
        let (Some(next), Some(line)) = (next, self.line(link).await?) else {
            return Ok(());
        };
        let (pieces, at) = (
            markup::pieces(line.access.kind, &next.markdown, &next.footer),
            next.pieces_sent.unsigned_abs() as usize,
        );
        let send = async |piece: &Piece| {
            self.messenger(&line.access)
                .await?
                .send(line.address, piece)
                .await
        };
        let trouble = if let Some(piece) = pieces.get(at) {
            send(piece).await.err()
        } else {
            None
        };
        // What remains: how many pieces are sent, how often the next has failed, and the wait for it.
        let remains = match &trouble {
            None => (at + 1 < pieces.len()).then_some((next.pieces_sent + 1, 0, PACE)),
            Some(trouble) if matches!(trouble.cause, Cause::Refused(_)) => None,
            Some(trouble) => Some((
                next.pieces_sent,
                next.failures + 1,
                trouble.wait(next.failures.unsigned_abs()),
            )),
        };
        let (sent, failures, wait) = remains.unwrap_or_default();
        sqlx::query!(
            "WITH noted AS (UPDATE links SET problem = $2 WHERE id = $1 AND problem IS DISTINCT FROM $2),
                  done AS (DELETE FROM outbox WHERE id = $3 AND $4)
             UPDATE outbox SET pieces_sent = $5, failures = $6, not_before = now() + make_interval(secs => $7) WHERE id = $3 AND NOT $4",
            link,
            trouble.map(|trouble| trouble.message),
            next.id,
            remains.is_none(),
            sent,
            failures,
            wait.as_secs_f64()
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
