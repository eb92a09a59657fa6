//! A mission as Postgres holds it. Every event is applied under its row's lock, and its owner is told in the same commit.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Approval, Mission, MissionStatus, Page, Usd};
use waypost_chat::plain;
use waypost_core::error::{Error, Result};
use waypost_core::field::excerpt;
use waypost_store::db;

use super::Missions;
use super::machine::{Event, Spend, State};

pub(super) struct Stored {
    pub id: Uuid,
    pub owner_id: Uuid,
    pub agent: Option<String>,
    pub goal: String,
    pub notes: Vec<String>,
    pub state: Json<State>,
    pub lease: Option<Uuid>,
    budget_usd: Usd,
    spent: Usd,
    /// The estimates for steps whose tokens are known but have other prices. The budget counts them too.
    estimated: Usd,
    unpriced: i64,
    schedule_id: Option<Uuid>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl Missions {
    pub async fn get(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        let mut connection = self.pool.acquire().await?;
        let stored = read(&mut connection, &[id])
            .await?
            .pop()
            .filter(|stored| stored.owner_id == owner);
        Ok(stored
            .ok_or_else(|| Error::not_found("mission", id))?
            .shown(&mut connection)
            .await?)
    }

    /// Newest first.
    pub async fn list(
        &self,
        owner: Uuid,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Mission>> {
        let before = cursor
            .map(Uuid::parse_str)
            .transpose()
            .map_err(|_| db::bad_cursor())?;
        let ids = sqlx::query_scalar!(
            "SELECT id FROM missions WHERE owner_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
            owner,
            before.unwrap_or(Uuid::max()),
            limit as i64 + 1
        );
        let (mut connection, mut missions) = (self.pool.acquire().await?, Vec::new());
        let ids = ids.fetch_all(&mut *connection).await?;
        for stored in read(&mut connection, &ids).await? {
            missions.push(stored.shown(&mut connection).await?);
        }
        Ok(db::page(missions, limit, |mission| mission.id.to_string()))
    }

    /// For what its owner did not do, and should hear of. `event` sees the mission as it is under the lock.
    pub(super) async fn happen(
        &self,
        id: Uuid,
        event: impl FnOnce(&Stored) -> Option<Event>,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let Some(mut stored) = lock(&mut tx, id).await? else {
            return Ok(());
        };
        let (Some(event), before) = (event(&stored), stored.state.status) else {
            return Ok(());
        };
        stored.apply(&mut tx, event).await?;
        let (
            name,
            State {
                status,
                reason,
                report,
                ..
            },
        ) = (plain(&excerpt(&stored.goal, 80)), &*stored.state);
        let news = match status {
            MissionStatus::Waiting => waypost_tools::untold_approvals(&mut tx, id)
                .await?
                .iter()
                .map(|approval| request(&name, approval))
                .collect(),
            _ if *status == before => Vec::new(),
            MissionStatus::Done => {
                vec![format!(
                    "**Mission done:** {name}\n\n{}",
                    report.as_deref().unwrap_or_default()
                )]
            }
            MissionStatus::Paused | MissionStatus::Failed => {
                vec![format!(
                    "**Mission {status}:** {name}\n\n{}",
                    plain(reason.as_deref().unwrap_or_default())
                )]
            }
            MissionStatus::Running | MissionStatus::Cancelled => Vec::new(),
        };
        for markdown in news {
            waypost_channels::tell(&mut tx, stored.owner_id, &markdown).await?;
        }
        Ok(tx.commit().await?)
    }
}

impl Stored {
    pub fn spend(&self) -> Spend {
        Spend {
            budget: self.budget_usd,
            spent: Usd(self.spent.0 + self.estimated.0),
            unpriced: self.unpriced,
        }
    }

    pub async fn apply(&mut self, tx: &mut PgConnection, event: Event) -> sqlx::Result<()> {
        self.state.apply(event);
        sqlx::query!(
            "UPDATE missions SET state = $2, updated_at = now() WHERE id = $1",
            self.id,
            &self.state as _
        )
        .execute(&mut *tx)
        .await?;
        waypost_tools::withdraw_approvals(
            tx,
            self.id,
            if self.state.status.has_ended() {
                i32::MAX
            } else {
                self.state.stage
            },
        )
        .await
    }

    async fn shown(self, connection: &mut PgConnection) -> sqlx::Result<Mission> {
        let Self {
            id,
            agent,
            goal,
            notes,
            state: Json(state),
            budget_usd,
            spent,
            unpriced,
            schedule_id,
            created_at,
            updated_at,
            ..
        } = self;
        Ok(Mission {
            id,
            agent,
            goal,
            status: state.status,
            stage: (!state.status.has_ended()).then(|| state.label()),
            reason: state.reason,
            plan: state.plan,
            report: state.report,
            notes,
            approvals: waypost_tools::approvals_of(connection, id).await?,
            budget_usd,
            spend_usd: spent,
            unpriced_steps: unpriced,
            schedule_id,
            created_at,
            updated_at,
        })
    }
}

pub(super) async fn lock(tx: &mut PgConnection, id: Uuid) -> sqlx::Result<Option<Stored>> {
    sqlx::query!("SELECT FROM missions WHERE id = $1 FOR NO KEY UPDATE", id)
        .execute(&mut *tx)
        .await?;
    Ok(read(tx, &[id]).await?.pop())
}

pub(super) async fn read(connection: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<Vec<Stored>> {
    let stored = sqlx::query_as!(
        Stored,
        r#"SELECT id, owner_id, agent, goal, notes, state AS "state: Json<State>", lease, budget_usd AS "budget_usd: Usd",
                  spent AS "spent!: Usd", estimated AS "estimated!: Usd", unpriced AS "unpriced!",
                  schedule_id, created_at, updated_at
           FROM missions, LATERAL (SELECT coalesce(sum(cost_usd), 0) AS spent, count(*) - count(cost_usd) AS unpriced,
                                          coalesce(sum(estimate_usd) FILTER (WHERE output_tokens IS NOT NULL), 0) AS estimated
                                   FROM mission_runs JOIN steps USING (run_id)
                                   WHERE mission_id = missions.id AND steps.status <> 'running') AS ledger
           WHERE id = ANY($1) ORDER BY id DESC"#,
        ids
    );
    stored.fetch_all(connection).await
}

/// Arguments that a messenger would cut are not offered for approval there.
fn request(
    mission: &str,
    Approval {
        id,
        tool,
        arguments,
        why,
        ..
    }: &Approval,
) -> String {
    const MAX_BYTES: usize = 12_000;
    let opening = format!(
        "**Mission waiting:** {mission}\n\nIt wants to call **{}**. {}",
        plain(tool),
        plain(why)
    );
    match arguments.len() {
        ..=MAX_BYTES => format!(
            "{opening}\n\n~~~json\n{arguments}\n~~~\n\nSend `/approve {id}`, or `/deny {id}` with a reason if you like."
        ),
        _ => format!(
            "{opening}\n\nIts arguments are too long for a message. See them on the Missions page."
        ),
    }
}
