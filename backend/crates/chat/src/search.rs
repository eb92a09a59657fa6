//! Lists a person's chats, the most recently used first, and finds words in them.

use chrono::DateTime;
use tokio::sync::Semaphore;
use uuid::Uuid;
use waypost_api::{Chat, Page};
use waypost_core::error::Result;
use waypost_core::field;
use waypost_store::db;

use super::Chats;

const MAX_QUERY_CHARS: usize = 200;
/// A search reads every message, so only a few run at once, and the rest of the pool stays free for other work.
static SEARCHES: Semaphore = Semaphore::const_new(4);

impl Chats {
    /// Each word of `query` must be in the title, a message or an answer.
    pub async fn list(
        &self,
        owner: Uuid,
        query: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Chat>> {
        let patterns: Vec<_> = field::text("q", query, MAX_QUERY_CHARS)?
            .split_whitespace()
            .map(pattern)
            .collect();
        let place = |cursor: &str| {
            let (micros, id) = cursor.split_once('_')?;
            let time = DateTime::from_timestamp_micros(
                micros.parse().ok().filter(|micros| *micros >= 0)?,
            )?;
            Some((time, Uuid::parse_str(id).ok()?))
        };
        let (time, id) = cursor
            .map(|cursor| place(cursor).ok_or_else(db::bad_cursor))
            .transpose()?
            .unzip();
        let _turn = if patterns.is_empty() {
            None
        } else {
            SEARCHES.acquire().await.ok()
        };
        let chats = sqlx::query_as!(
            Chat,
            "SELECT id, title, agent_choice AS agent, auto, route, endless, updated_at FROM chats
             WHERE owner_id = $1 AND ($3::timestamptz IS NULL OR (updated_at, id) < ($3, $4))
               AND NOT EXISTS (
                   SELECT FROM unnest($2::text[]) AS pattern
                   WHERE title !~ pattern AND NOT EXISTS (
                       SELECT FROM turns JOIN runs ON runs.id = run_id, jsonb_array_elements(message || output) AS part
                       WHERE turns.chat_id = chats.id AND part->>'type' = 'text' AND part->>'text' ~ pattern))
             ORDER BY updated_at DESC, id DESC LIMIT $5",
            owner,
            &patterns,
            time,
            id,
            limit as i64 + 1
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(db::page(chats, limit, |chat| {
            format!("{}_{}", chat.updated_at.timestamp_micros(), chat.id)
        }))
    }
}

/// Matches the word in either case. Postgres's own case folding follows the database's locale, and under `C` knows
/// only ASCII. Every character is written as its number, so none has a meaning.
fn pattern(word: &str) -> String {
    let class = |c: char| {
        let cases = [
            Some(c),
            c.to_lowercase().next(),
            c.to_uppercase()
                .next()
                .filter(|_| c.to_uppercase().len() == 1),
        ];
        let numbers: String = cases
            .into_iter()
            .flatten()
            .map(|case| format!("\\U{:08x}", u32::from(case)))
            .collect();
        format!("[{numbers}]")
    };
    word.chars().map(class).collect()
}
