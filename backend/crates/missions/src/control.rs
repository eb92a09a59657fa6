//! What an owner does with a mission: begin, pause, resume, cancel, steer and delete it.

use sqlx::types::Json;
use sqlx::{PgConnection, PgTransaction};
use uuid::Uuid;
use waypost_api::{Mission, MissionSettings, MissionStatus, NewMission, Usd};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;

use super::Missions;
use super::machine::{Event, State};
use super::record::{self, Stored};

const DEFAULT_BUDGET_USD: u32 = 1;
pub(super) const MAX_GOAL_CHARS: usize = 20_000;
const MAX_NOTE_CHARS: usize = 4000;
const MAX_NOTES: usize = 50;
/// For one person.
const MAX_UNFINISHED: i64 = 50;

impl Missions {
    /// Begins a mission, which then goes on by itself. If its idempotency key has begun one before, returns that.
    pub async fn start(&self, owner: Uuid, mut new: NewMission) -> Result<Mission> {
        new.idempotency_key = new
            .idempotency_key
            .as_deref()
            .map(field::idempotency_key)
            .transpose()?;
        let inserted = insert(&mut *self.pool.acquire().await?, owner, new.clone(), None).await;
        let id = match inserted {
            Ok(id) => id,
            Err(error) => self.begun_before(owner, &new).await?.ok_or(error)?,
        };
        self.wake.notify_one();
        self.get(owner, id).await
    }

    async fn begun_before(&self, owner: Uuid, new: &NewMission) -> Result<Option<Uuid>> {
        let goal = field::text("goal", &new.goal, MAX_GOAL_CHARS)?;
        let earlier = sqlx::query_scalar!(
            "SELECT id FROM missions WHERE owner_id = $1 AND idempotency_key = $2 AND goal = $3",
            owner,
            new.idempotency_key,
            goal
        );
        Ok(earlier.fetch_optional(&self.pool).await?)
    }

    pub async fn pause(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        self.halt(owner, id, Event::Held("You paused it.".to_owned()))
            .await
    }

    pub async fn cancel(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        self.halt(owner, id, Event::Cancelled).await
    }

    pub async fn resume(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        let (mut tx, mut stored) = self.unfinished(owner, id).await?;
        let spend = stored.spend();
        if stored.state.status == MissionStatus::Paused && spend.spent >= spend.budget {
            let message = format!(
                "It has spent {} of its budget of {}. Raise that first.",
                spend.spent, spend.budget
            );
            return Err(Error::conflict(message).at("budget_usd"));
        }
        self.runs.require_released()?;
        stored.apply(&mut tx, Event::Resumed(spend)).await?;
        tx.commit().await?;
        self.wake.notify_one();
        self.get(owner, id).await
    }

    pub async fn change(
        &self,
        owner: Uuid,
        id: Uuid,
        edit: impl FnOnce(&MissionSettings) -> Result<MissionSettings>,
    ) -> Result<Mission> {
        let (mut tx, stored) = self.unfinished(owner, id).await?;
        let MissionSettings { budget_usd } = edit(&MissionSettings {
            budget_usd: stored.spend().budget,
        })?;
        require_budget(Some(budget_usd))?;
        sqlx::query!(
            "UPDATE missions SET budget_usd = $2 WHERE id = $1",
            id,
            budget_usd as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        self.get(owner, id).await
    }

    /// Every run that begins later reads it.
    pub async fn steer(&self, owner: Uuid, id: Uuid, note: &str) -> Result<Mission> {
        let (note, (mut tx, stored)) = (
            field::text("text", note, MAX_NOTE_CHARS)?,
            self.unfinished(owner, id).await?,
        );
        if note.is_empty() {
            return Err(Error::invalid("text", "The note is empty."));
        } else if stored.notes.len() >= MAX_NOTES {
            return Err(Error::invalid(
                "text",
                format!("A mission takes at most {MAX_NOTES} notes."),
            ));
        }
        sqlx::query!(
            "UPDATE missions SET notes = notes || $2::text WHERE id = $1",
            id,
            note
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        self.get(owner, id).await
    }

    /// Erases all that it said. Its steps, and so its spend, stay in the ledger.
    pub async fn delete(&self, owner: Uuid, id: Uuid) -> Result<()> {
        if !self.get(owner, id).await?.status.has_ended() {
            self.cancel(owner, id).await?;
        }
        let mut tx = self.pool.begin().await?;
        let runs = sqlx::query_scalar!("SELECT run_id FROM mission_runs WHERE mission_id = $1", id)
            .fetch_all(&mut *tx)
            .await?;
        waypost_runs::erase_text(&mut tx, &runs).await?;
        sqlx::query!("DELETE FROM missions WHERE id = $1", id)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// A run is recorded under the mission's lock, so none can begin unseen.
    async fn halt(&self, owner: Uuid, id: Uuid, event: Event) -> Result<Mission> {
        let (mut tx, mut stored) = self.unfinished(owner, id).await?;
        stored.apply(&mut tx, event).await?;
        let newest = sqlx::query_scalar!(
            "SELECT run_id FROM mission_runs WHERE mission_id = $1 ORDER BY run_id DESC LIMIT 1",
            id
        );
        let newest = newest.fetch_optional(&mut *tx).await?;
        tx.commit().await?;
        if let Some(run) = newest {
            self.runs.stop(owner, run).await?;
        }
        self.get(owner, id).await
    }

    async fn unfinished(&self, owner: Uuid, id: Uuid) -> Result<(PgTransaction<'static>, Stored)> {
        let mut tx = self.pool.begin().await?;
        match record::lock(&mut tx, id)
            .await?
            .filter(|stored| stored.owner_id == owner)
        {
            None => Err(Error::not_found("mission", id)),
            Some(stored) if stored.state.status.has_ended() => Err(Error::conflict(format!(
                "The mission has ended: it is {}.",
                stored.state.status
            ))),
            Some(stored) => Ok((tx, stored)),
        }
    }
}

/// With its agent named, and with the budget that it would get now.
pub(super) async fn checked(
    connection: &mut PgConnection,
    new: NewMission,
) -> Result<(NewMission, Usd)> {
    let goal = field::text("goal", &new.goal, MAX_GOAL_CHARS)?;
    if goal.is_empty() {
        return Err(Error::invalid(
            "goal",
            "Say what the mission is to achieve.",
        ));
    }
    require_budget(new.budget_usd)?;
    let agent = waypost_agents::answering(connection, new.agent.as_deref().map(str::trim)).await?;
    let budget = new
        .budget_usd
        .or(agent.budget_usd)
        .unwrap_or(Usd(DEFAULT_BUDGET_USD.into()));
    if budget <= Usd::ZERO {
        return Err(Error::invalid(
            "budget_usd",
            format!(
                "The budget of “{}” is zero. Give the mission one.",
                agent.name
            ),
        ));
    }
    Ok((
        NewMission {
            agent: Some(agent.name),
            goal,
            ..new
        },
        budget,
    ))
}

pub(super) async fn insert(
    connection: &mut PgConnection,
    owner: Uuid,
    new: NewMission,
    schedule: Option<Uuid>,
) -> Result<Uuid> {
    let (
        NewMission {
            agent,
            goal,
            idempotency_key,
            ..
        },
        budget,
    ) = checked(connection, new).await?;
    let inserted = sqlx::query_scalar!(
        "INSERT INTO missions (id, owner_id, agent, goal, budget_usd, state, schedule_id, idempotency_key)
         SELECT $1, $2, $3, $4, $5, $6, $7, $9
         WHERE (SELECT count(*) FROM missions WHERE owner_id = $2 AND status IN ('running', 'waiting', 'paused')) < $8
         RETURNING id",
        Uuid::now_v7(),
        owner,
        agent,
        goal,
        budget as _,
        Json(State::default()) as _,
        schedule,
        MAX_UNFINISHED,
        idempotency_key
    );
    inserted
        .fetch_optional(connection)
        .await
        .on_constraints(|broken| (broken == "missions_idempotency_key").then(key_already_used))?
        .ok_or_else(|| {
            Error::conflict(format!(
                "You have {MAX_UNFINISHED} unfinished missions. Cancel some first."
            ))
        })
}

pub(super) fn key_already_used() -> Error {
    Error::conflict("This idempotency key has been used for another goal.").at("idempotency_key")
}

fn require_budget(budget: Option<Usd>) -> Result<()> {
    if budget.is_some_and(|budget| budget <= Usd::ZERO) {
        return Err(Error::invalid("budget_usd", "A budget is more than zero."));
    }
    field::spend_limit("budget_usd", budget)
}
