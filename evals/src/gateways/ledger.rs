//! Checks that Waypost's speed does not come from skipping its bookkeeping.

use std::path::Path;

use anyhow::{Result, ensure};
use sqlx::PgPool;

/// Connects to Waypost's private Postgres, and checks that its commits are flushed to disk.
pub async fn connect(folder: &Path) -> Result<PgPool> {
    let socket = folder.join("waypost/socket");
    let url = format!(
        "postgres://waypost@localhost/postgres?host={}",
        socket.display()
    );
    let pool = PgPool::connect(&url).await?;
    let query =
        "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'";
    let is_durable: bool = sqlx::query_scalar(query).fetch_one(&pool).await?;
    ensure!(is_durable, "Postgres does not flush its commits.");
    Ok(pool)
}

/// Checks that every reply has a priced step, and returns a sentence with the counts. There can be
/// more steps than replies, because wrk hangs up on those under way when its time is over.
pub async fn check(pool: &PgPool, replies: u64) -> Result<String> {
    let counts = "SELECT count(*) FILTER (WHERE status = 'done' AND cost_usd > 0),
                         count(*) FILTER (WHERE status IN ('failed', 'interrupted')),
                         sum(cost_usd) = (SELECT sum(cost_usd) FROM spend_days) FROM steps";
    let (priced, failed, adds_up): (i64, i64, bool) =
        sqlx::query_as(counts).fetch_one(pool).await?;
    let note = format!(
        "For Waypost's {replies} replies, its ledger has {priced} priced steps and {failed} \
         failed ones."
    );
    ensure!(
        priced.unsigned_abs() >= replies && failed == 0 && adds_up,
        "The ledger is wrong. {note}"
    );
    Ok(note)
}
