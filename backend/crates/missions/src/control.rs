//! What an owner does with a mission: pause, resume, cancel, change, steer and delete it.

use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{Mission, MissionSettings, MissionStatus};
use waypost_core::error::{Error, Result};
use waypost_core::field;

use crate::Missions;
use crate::machine::Event;
use crate::record::MissionRecord;
use crate::start::validate_budget;

const MAX_NOTE_CHARS: usize = 4000;
const MAX_NOTES: usize = 50;

impl Missions {
    pub async fn pause(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        let event = Event::Paused("You paused it.".to_owned());
        self.halt(owner, id, event).await
    }

    pub async fn cancel(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        self.halt(owner, id, Event::Cancelled).await
    }

    pub async fn resume(&self, owner: Uuid, id: Uuid) -> Result<Mission> {
        let mut tx = self.pool.begin().await?;
        let mut mission = lock_unfinished(&mut tx, owner, id).await?;
        let spend = mission.spend();
        if mission.state.status == MissionStatus::Paused && spend.spent >= spend.budget {
            let message = format!(
                "It has spent {} of its budget of {}. Raise that first.",
                spend.spent, spend.budget
            );
            return Err(Error::conflict(message).at("budget_usd"));
        }
        self.runs.require_kill_switch_released()?;
        mission.apply(&mut tx, Event::Resumed(spend)).await?;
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
        let mut tx = self.pool.begin().await?;
        let mission = lock_unfinished(&mut tx, owner, id).await?;
        let saved = MissionSettings {
            budget_usd: mission.spend().budget,
        };
        let settings = edit(&saved)?;
        validate_budget(Some(settings.budget_usd))?;
        sqlx::query!(
            "UPDATE missions SET budget_usd = $2 WHERE id = $1",
            id,
            settings.budget_usd as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        self.get(owner, id).await
    }

    /// Adds a note from the owner, which every later run of the mission reads.
    pub async fn steer(&self, owner: Uuid, id: Uuid, note: &str) -> Result<Mission> {
        let note = field::text("text", note, MAX_NOTE_CHARS)?;
        let mut tx = self.pool.begin().await?;
        let mission = lock_unfinished(&mut tx, owner, id).await?;
        if note.is_empty() {
            return Err(Error::invalid("text", "The note is empty."));
        }
        if mission.notes.len() >= MAX_NOTES {
            let message = format!("A mission takes at most {MAX_NOTES} notes.");
            return Err(Error::invalid("text", message));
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

    /// Erases all of a mission's text. Its steps, and so its spend, stay in the ledger.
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
        tx.commit().await?;
        Ok(())
    }

    /// Applies the event, and stops the mission's newest run. Runs are recorded under the mission's
    /// lock, so no newer one can start unseen.
    async fn halt(&self, owner: Uuid, id: Uuid, event: Event) -> Result<Mission> {
        let mut tx = self.pool.begin().await?;
        let mut mission = lock_unfinished(&mut tx, owner, id).await?;
        mission.apply(&mut tx, event).await?;
        let newest_run = sqlx::query_scalar!(
            "SELECT run_id FROM mission_runs WHERE mission_id = $1 ORDER BY run_id DESC LIMIT 1",
            id
        )
        .fetch_optional(&mut *tx)
        .await?;
        tx.commit().await?;
        if let Some(run) = newest_run {
            self.runs.stop(owner, run).await?;
        }
        self.get(owner, id).await
    }
}

async fn lock_unfinished(tx: &mut PgConnection, owner: Uuid, id: Uuid) -> Result<MissionRecord> {
    let mission = MissionRecord::lock(tx, id).await?;
    let Some(mission) = mission.filter(|mission| mission.owner_id == owner) else {
        return Err(Error::not_found("mission", id));
    };
    let status = mission.state.status;
    if status.has_ended() {
        return Err(Error::conflict(format!(
            "The mission has ended: it is {status}."
        )));
    }
    Ok(mission)
}
