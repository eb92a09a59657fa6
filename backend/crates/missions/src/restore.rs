//! Pauses all unattended work in a restored database. A backup cannot know what that work went on
//! to do after the backup was made.

use sqlx::PgConnection;
use waypost_api::MissionStatus;

use crate::machine::Event;
use crate::record::MissionRecord;

const MISSION_PAUSED: &str = "It was restored from a backup, and may have got further since. \
    Check what it has done before you resume it.";
const SCHEDULE_PAUSED: &str = "It was switched off when Waypost was restored from a backup.";

/// How many missions and schedules were paused.
pub struct PausedWork {
    pub missions: u64,
    pub schedules: u64,
}

pub async fn pause_restored_work(tx: &mut PgConnection) -> sqlx::Result<PausedWork> {
    let unfinished = sqlx::query_scalar!(
        "SELECT id FROM missions WHERE status IN ('running', 'waiting', 'paused')"
    )
    .fetch_all(&mut *tx)
    .await?;

    let mut missions = 0;
    for mut mission in MissionRecord::read_many(tx, &unfinished).await? {
        // A mission that the kill switch paused would go on by itself, so it is paused again.
        if mission.state.status != MissionStatus::Paused || mission.state.awaits_release {
            let event = Event::Paused(MISSION_PAUSED.to_owned());
            mission.apply(tx, event).await?;
            missions += 1;
        }
    }
    waypost_tools::mark_approved_as_started(tx).await?;

    let disabled = sqlx::query!(
        "UPDATE schedules SET enabled = false, problem = $1 WHERE enabled",
        SCHEDULE_PAUSED
    )
    .execute(tx)
    .await?;
    Ok(PausedWork {
        missions,
        schedules: disabled.rows_affected(),
    })
}
