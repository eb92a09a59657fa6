//! The approvals of a mission's calls that write, as people and missions see them: listing them,
//! answering them and taking them back. The `writes` module requests them and sends the calls.

use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{Approval, ApprovalAnswer, ApprovalStatus, Scope};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_store::auth::Caller;

use crate::service::Tools;

const MAX_REASON_CHARS: usize = 2000;

impl Tools {
    /// Approves or denies a waiting call in one of the caller's missions, and returns the updated
    /// approval. Any owner may deny a call, but only an admin may approve one.
    pub async fn answer_approval(
        &self,
        caller: &Caller,
        id: i64,
        answer: ApprovalAnswer,
    ) -> Result<Approval> {
        let reason = answer.reason.unwrap_or_default();
        let reason = field::text("reason", &reason, MAX_REASON_CHARS)?;

        let mission = sqlx::query_scalar!(
            "SELECT m.id FROM approvals a JOIN missions m ON m.id = mission_id
             WHERE a.id = $1 AND owner_id = $2",
            id,
            caller.id
        )
        .fetch_optional(&self.pool)
        .await?
        .ok_or_else(|| Error::not_found("approval", id))?;
        if answer.approve && !caller.has_scope(Scope::Admin) {
            let message = "Only an admin can approve a call that writes.";
            return Err(Error::new(Kind::Forbidden, message));
        }

        let status = if answer.approve {
            ApprovalStatus::Approved
        } else {
            ApprovalStatus::Denied
        };
        let updated = sqlx::query!(
            "UPDATE approvals SET status = $2, result = $3 WHERE id = $1 AND status = 'waiting'",
            id,
            status as _,
            reason
        )
        .execute(&self.pool)
        .await?;
        if updated.rows_affected() == 0 {
            let message = format!("The approval {id} has been answered already.");
            return Err(Error::conflict(message));
        }

        let approvals = approvals_of(&mut *self.pool.acquire().await?, mission).await?;
        approvals
            .into_iter()
            .find(|approval| approval.id == id)
            .ok_or_else(|| Error::not_found("approval", id))
    }
}

/// Returns all of a mission's approvals, oldest first.
pub async fn approvals_of(
    connection: &mut PgConnection,
    mission: Uuid,
) -> sqlx::Result<Vec<Approval>> {
    sqlx::query_as!(
        Approval,
        r#"SELECT id, tool, arguments, status AS "status: ApprovalStatus", why, asked_at
           FROM approvals WHERE mission_id = $1 ORDER BY id"#,
        mission
    )
    .fetch_all(connection)
    .await
}

/// Returns the waiting approvals that the mission's owner has not been told about, and marks them
/// as told, so that each is returned only once.
pub async fn take_unannounced_approvals(
    tx: &mut PgConnection,
    mission: Uuid,
) -> sqlx::Result<Vec<Approval>> {
    let untold_ids = sqlx::query_scalar!(
        "UPDATE approvals SET is_told = true
         WHERE mission_id = $1 AND status = 'waiting' AND NOT is_told
         RETURNING id",
        mission
    )
    .fetch_all(&mut *tx)
    .await?;

    let mut approvals = approvals_of(tx, mission).await?;
    approvals.retain(|approval| untold_ids.contains(&approval.id));
    Ok(approvals)
}

/// Returns the reasons that were given with a mission's denials, each worded as its owner would say
/// it to the model.
pub async fn denial_reasons(
    connection: &mut PgConnection,
    mission: Uuid,
) -> sqlx::Result<Vec<String>> {
    sqlx::query!(
        "SELECT tool, result FROM approvals
         WHERE mission_id = $1 AND status = 'denied' AND result <> ''
         ORDER BY id",
        mission
    )
    .map(|row| format!("I denied a call of {}: {}", row.tool, row.result))
    .fetch_all(connection)
    .await
}

/// Withdraws the unused approvals of the stages before `stage`. One that is still waiting is
/// deleted. One that was granted stays and is marked as failed, to show that its call did not run.
pub async fn withdraw_approvals(
    tx: &mut PgConnection,
    mission: Uuid,
    stage: i32,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH unanswered AS (
             DELETE FROM approvals WHERE mission_id = $1 AND stage < $2 AND status = 'waiting')
         UPDATE approvals
         SET status = 'failed',
             why = 'It was never sent: its tool was gone, or the mission had ended.'
         WHERE mission_id = $1 AND stage < $2 AND status = 'approved'",
        mission,
        stage
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Makes a restored database safe to resume. A call that was approved when the backup was made may
/// have been sent since, so it is treated like one whose outcome is unknown, and a person is asked
/// about it again.
pub async fn mark_approved_as_started(tx: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query!("UPDATE approvals SET status = 'started' WHERE status = 'approved'")
        .execute(tx)
        .await?;
    Ok(())
}

/// Takes back every unused approval of the tools whose names begin with `prefix`: both the entries
/// on agents' allowlists and the approvals of single calls.
pub(crate) async fn revoke_approvals(tx: &mut PgConnection, prefix: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH allowlists AS (
             UPDATE agents SET approval_allowlist = array(
                 SELECT tool FROM unnest(approval_allowlist) AS tool
                 WHERE NOT starts_with(tool, $1)))
         UPDATE approvals SET status = 'waiting', why = $2, is_told = false
         WHERE starts_with(tool, $1) AND status IN ('waiting', 'approved')",
        prefix,
        "The tool's MCP server was replaced or removed after this call was first asked about."
    )
    .execute(tx)
    .await?;
    Ok(())
}
