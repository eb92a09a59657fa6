//! Erases the text of the runs of a deleted chat or mission. Their steps, and so their spend, stay
//! in the ledger.

use sqlx::PgConnection;
use uuid::Uuid;

/// Stands in for an error, because a provider's error can quote the request.
const ERASED_ERROR: &str = "The text of this error was deleted.";

pub async fn erase_text(connection: &mut PgConnection, runs: &[Uuid]) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH their_steps AS (
             UPDATE steps SET error = $2 WHERE run_id = ANY($1) AND error IS NOT NULL)
         UPDATE runs SET output = '[]', tier_reason = NULL, dispatch = NULL,
                         error = CASE WHEN error IS NOT NULL THEN $2 END
         WHERE id = ANY($1)",
        runs,
        ERASED_ERROR
    )
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn erase_text_of_chat(connection: &mut PgConnection, chat: Uuid) -> sqlx::Result<()> {
    let runs = sqlx::query_scalar!("SELECT id FROM runs WHERE chat_id = $1", chat)
        .fetch_all(&mut *connection)
        .await?;
    erase_text(connection, &runs).await
}
