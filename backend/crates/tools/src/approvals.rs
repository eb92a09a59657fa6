//! Calls that write. Each needs a leave of its own, and is marked as started before it is sent, so none is sent twice
//! without a person's word.

use serde_json::{Map, Value};
use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{Agent, Approval, ApprovalAnswer, ApprovalStatus, Purpose, Scope, Verdict};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_decisions::{Occasion, Rule};
use waypost_protocols::{Question, Questions};
use waypost_runs::{EarlyEnd, Run};
use waypost_store::auth::Caller;

use super::mcp::{Failure, Remote};
use super::{Outcome, Output, Tools};

const MAX_REASON_CHARS: usize = 2000;
const QUESTION: &str = "Could this tool call delete or overwrite data, interrupt a service, expose a secret, or do anything else that is hard to undo?";
const UNKNOWN: &str = "An earlier call of this tool was sent and never answered, so it may have run. Look before you approve.";

#[derive(Clone, Copy)]
pub struct MissionStage {
    pub mission: Uuid,
    pub number: i32,
}

pub(super) struct Write<'a> {
    pub stage: MissionStage,
    /// Among the stage's calls.
    pub position: i32,
    pub tool: &'a Remote,
    pub arguments: Map<String, Value>,
}

struct Leave {
    id: i64,
    status: ApprovalStatus,
    why: String,
    result: String,
}

impl Tools {
    /// Gives what was approved or denied.
    pub async fn answer_approval(
        &self,
        by: &Caller,
        id: i64,
        ApprovalAnswer { approve, reason }: ApprovalAnswer,
    ) -> Result<Approval> {
        let reason = field::text("reason", &reason.unwrap_or_default(), MAX_REASON_CHARS)?;
        let mission = sqlx::query_scalar!(
            "SELECT m.id FROM approvals a JOIN missions m ON m.id = mission_id WHERE a.id = $1 AND owner_id = $2",
            id,
            by.id
        );
        let mission = mission
            .fetch_optional(&self.pool)
            .await?
            .ok_or_else(|| Error::not_found("approval", id))?;
        if approve && !by.may(Scope::Admin) {
            return Err(Error::new(
                Kind::Forbidden,
                "Only an admin can approve a call that writes.",
            ));
        }
        let status = if approve {
            ApprovalStatus::Approved
        } else {
            ApprovalStatus::Denied
        };
        let answered = sqlx::query!(
            "UPDATE approvals SET status = $2, result = $3 WHERE id = $1 AND status = 'waiting'",
            id,
            status as _,
            reason
        );
        if answered.execute(&self.pool).await?.rows_affected() == 0 {
            return Err(Error::conflict(format!(
                "The approval {id} has been answered already."
            )));
        }
        let all = approvals_of(&mut *self.pool.acquire().await?, mission).await?;
        all.into_iter()
            .find(|approval| approval.id == id)
            .ok_or_else(|| Error::not_found("approval", id))
    }

    /// Asks for its leave, unless that has been done. Gives whether it is settled, either way.
    pub(super) async fn seek_leave(
        &self,
        run: &Run,
        by: &Caller,
        agent: &Agent,
        write: &Write<'_>,
    ) -> Result<bool, EarlyEnd> {
        match self.leave(write).await? {
            Some(Leave {
                id,
                status: ApprovalStatus::Started,
                ..
            }) => self.settle(id, ApprovalStatus::Unknown, "").await?,
            Some(Leave {
                status: ApprovalStatus::Unknown,
                result,
                ..
            }) if result.is_empty() => {}
            Some(leave) => return Ok(leave.status != ApprovalStatus::Waiting),
            None => {}
        }
        let Write {
            stage,
            position,
            tool,
            ..
        } = write;
        let was_unknown = sqlx::query!(
            "SELECT FROM approvals WHERE (mission_id, tool, status) = ($1, $2, 'unknown') LIMIT 1",
            stage.mission,
            tool.name
        );
        let (status, why) = match (
            was_unknown.execute(&self.pool).await?.rows_affected() > 0,
            agent.approval_allowlist.contains(&tool.name),
        ) {
            (true, _) => (ApprovalStatus::Waiting, UNKNOWN.to_owned()),
            (false, false) => (
                ApprovalStatus::Waiting,
                "The tool may write, and is not on the agent's allowlist.".to_owned(),
            ),
            (false, true) => self.gate(run, by, write).await?,
        };
        sqlx::query!(
            "INSERT INTO approvals (mission_id, stage, position, tool, arguments, status, why) VALUES ($1, $2, $3, $4, $5, $6, $7)",
            stage.mission,
            stage.number,
            position,
            tool.name,
            write.shown(),
            status as _,
            why
        )
        .execute(&self.pool)
        .await?;
        Ok(status != ApprovalStatus::Waiting)
    }

    /// Once sent, it is waited for even if the run is halted, so that its outcome is known.
    pub(super) async fn write(&self, run: &Run, write: Write<'_>) -> Result<Outcome, EarlyEnd> {
        let unsettled = || EarlyEnd::failed("A call that writes lost its approval.");
        let Leave {
            id,
            status,
            why,
            result,
        } = self.leave(&write).await?.ok_or_else(unsettled)?;
        let (status, text) = match status {
            ApprovalStatus::Approved => {
                write.tool.require_up().map_err(EarlyEnd::failed)?;
                run.require_going()?;
                let started = sqlx::query!(
                    "UPDATE approvals SET status = 'started' WHERE id = $1 AND status = 'approved'",
                    id
                );
                if started.execute(&self.pool).await?.rows_affected() == 0 {
                    return Err(unsettled());
                }
                let (status, text) = match write.tool.send(write.arguments).await {
                    Ok(text) => (ApprovalStatus::Done, text),
                    Err(Failure::Refused(why)) => (ApprovalStatus::Failed, why),
                    Err(Failure::Lost(why)) => (
                        ApprovalStatus::Unknown,
                        format!(
                            "{why} The call may or may not have run. Check before you repeat it."
                        ),
                    ),
                };
                self.settle(id, status, &field::storable(&text)).await?;
                (status, text)
            }
            ApprovalStatus::Denied => {
                let earlier = if why == UNKNOWN {
                    " An earlier try at it may have run."
                } else {
                    ""
                };
                let reason = if result.is_empty() {
                    result
                } else {
                    format!(" They said: {result}")
                };
                (
                    status,
                    format!("The person denied this call, so it did not run.{earlier}{reason}"),
                )
            }
            ApprovalStatus::Done | ApprovalStatus::Failed | ApprovalStatus::Unknown => {
                (status, result)
            }
            ApprovalStatus::Waiting | ApprovalStatus::Started => return Err(unsettled()),
        };
        Ok(if status == ApprovalStatus::Done {
            Ok(Output {
                text,
                read: vec![write.tool.reference()],
            })
        } else {
            Err(text)
        })
    }

    /// The decision model can add an approval to an allowlisted call. It is never asked about any other.
    async fn gate(
        &self,
        run: &Run,
        by: &Caller,
        write: &Write<'_>,
    ) -> Result<(ApprovalStatus, String), EarlyEnd> {
        const LISTED: &str = "The tool is on the agent's allowlist";
        if !self.decisions.has_model() {
            return Ok((ApprovalStatus::Approved, format!("{LISTED}.")));
        }
        let ruling = async {
            let questions = Questions::new(
                &format!("{} {}", write.tool.name, write.shown()).into(),
                vec![Question::noul("destructive", QUESTION)],
            )?;
            let rule = Rule {
                go_ahead: Some(1),
                threshold: self.decisions.settings().await?.destructive_threshold,
                always_escalates: false,
            };
            self.decisions
                .rule(
                    Occasion {
                        run,
                        by,
                        purpose: Purpose::Decision,
                        name: "mission write",
                    },
                    &questions,
                    rule,
                )
                .await
        };
        Ok(match run.can_do_without(ruling.await)? {
            Ok(ruling) if ruling.verdict == Verdict::Proceed => (
                ApprovalStatus::Approved,
                format!("{LISTED}, and the decision model judged the call harmless."),
            ),
            Ok(ruling) => (
                ApprovalStatus::Waiting,
                format!(
                    "{LISTED}, but the decision model gives the call a probability of {:.2} of being hard to undo.",
                    1.0 - ruling.probability
                ),
            ),
            Err(why) => (
                ApprovalStatus::Waiting,
                format!("{LISTED}, but the call could not be judged. {why}"),
            ),
        })
    }

    /// The newest for this very call.
    async fn leave(&self, write: &Write<'_>) -> sqlx::Result<Option<Leave>> {
        let leave = sqlx::query_as!(
            Leave,
            r#"SELECT id, status AS "status: ApprovalStatus", why, result FROM approvals
               WHERE (mission_id, stage, position, tool, arguments) = ($1, $2, $3, $4, $5) ORDER BY id DESC LIMIT 1"#,
            write.stage.mission,
            write.stage.number,
            write.position,
            write.tool.name,
            write.shown()
        );
        leave.fetch_optional(&self.pool).await
    }

    async fn settle(&self, id: i64, status: ApprovalStatus, result: &str) -> sqlx::Result<()> {
        sqlx::query!(
            "UPDATE approvals SET status = $2, result = $3 WHERE id = $1",
            id,
            status as _,
            result
        )
        .execute(&self.pool)
        .await
        .map(drop)
    }
}

impl Write<'_> {
    /// The same JSON, with an escape for each character that would not show, or would reorder those around it.
    fn shown(&self) -> String {
        static UNSEEN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(r"[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]").expect("it is valid")
        });
        let escape = |found: &regex::Captures<'_>| {
            found[0]
                .encode_utf16()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect::<String>()
        };
        UNSEEN
            .replace_all(
                &format!("{:#}", Value::from(self.arguments.clone())),
                escape,
            )
            .into_owned()
    }
}

/// Oldest first.
pub async fn approvals_of(
    connection: &mut PgConnection,
    mission: Uuid,
) -> sqlx::Result<Vec<Approval>> {
    let all = sqlx::query_as!(
        Approval,
        r#"SELECT id, tool, arguments, status AS "status: ApprovalStatus", why, asked_at FROM approvals WHERE mission_id = $1 ORDER BY id"#,
        mission
    );
    all.fetch_all(connection).await
}

/// Those that wait, each only once.
pub async fn untold_approvals(tx: &mut PgConnection, mission: Uuid) -> sqlx::Result<Vec<Approval>> {
    let ids = sqlx::query_scalar!(
        "UPDATE approvals SET is_told = true WHERE mission_id = $1 AND status = 'waiting' AND NOT is_told RETURNING id",
        mission
    );
    let ids = ids.fetch_all(&mut *tx).await?;
    Ok(approvals_of(tx, mission)
        .await?
        .into_iter()
        .filter(|approval| ids.contains(&approval.id))
        .collect())
}

/// The reasons that were given with denials, each as its person would say it.
pub async fn denials_of(connection: &mut PgConnection, mission: Uuid) -> sqlx::Result<Vec<String>> {
    let denied = sqlx::query!(
        "SELECT tool, result FROM approvals WHERE mission_id = $1 AND status = 'denied' AND result <> '' ORDER BY id",
        mission
    );
    denied
        .map(|row| format!("I denied a call of {}: {}", row.tool, row.result))
        .fetch_all(connection)
        .await
}

/// Those of earlier stages that were never used. One that was given stays, to show that its call did not run.
pub async fn withdraw_approvals(
    tx: &mut PgConnection,
    mission: Uuid,
    stage: i32,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH unanswered AS (DELETE FROM approvals WHERE mission_id = $1 AND stage < $2 AND status = 'waiting')
         UPDATE approvals SET status = 'failed', why = 'It was never sent: its tool was gone, or the mission had ended.'
         WHERE mission_id = $1 AND stage < $2 AND status = 'approved'",
        mission,
        stage
    )
    .execute(tx)
    .await
    .map(drop)
}

/// For a restored database. A call that was approved when the backup was made may have been sent since, so it is treated
/// like one whose outcome is unknown, and is asked about again.
pub async fn doubt_unsent_approvals(tx: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query!("UPDATE approvals SET status = 'started' WHERE status = 'approved'")
        .execute(tx)
        .await
        .map(drop)
}

/// Takes back every approval that has not been used for the tools whose names begin with `prefix`: those on agents'
/// allowlists, and those of single calls.
pub(super) async fn revoke_approvals(tx: &mut PgConnection, prefix: &str) -> sqlx::Result<()> {
    let revoke = sqlx::query!(
        "WITH allowlists AS (
             UPDATE agents SET approval_allowlist =
                 array(SELECT tool FROM unnest(approval_allowlist) AS tool WHERE NOT starts_with(tool, $1)))
         UPDATE approvals SET status = 'waiting', why = $2, is_told = false
         WHERE starts_with(tool, $1) AND status IN ('waiting', 'approved')",
        prefix,
        "The tool's MCP server was replaced or removed after this call was first asked about."
    );
    revoke.execute(tx).await.map(drop)
}
