//! Pauses all unattended work in a restored database. The backup cannot know what that work did after it was made.

use sqlx::PgConnection;
use waypost_api::MissionStatus;

use super::machine::Event;
use super::record;

const MISSION_PAUSED: &str = "It was restored from a backup, and may have got further since. Check what it has done before you resume it.";
const SCHEDULE_PAUSED: &str = "It was switched off when Waypost was restored from a backup.";

/// How much was paused.
pub struct PausedWork {
    pub missions: u64,
    pub schedules: u64,
}

pub async fn pause_restored_work(tx: &mut PgConnection) -> sqlx::Result<PausedWork> {
    let unfinished = sqlx::query_scalar!(
        "SELECT id FROM missions WHERE status IN ('running', 'waiting', 'paused')"
    );
    let unfinished = unfinished.fetch_all(&mut *tx).await?;
    let mut missions = 0;
    for mut stored in record::read(tx, &unfinished).await? {
        // One that the kill switch paused would go on by itself, so it is paused anew.
        if stored.state.status != MissionStatus::Paused || stored.state.awaits_release {
            stored
                .apply(tx, Event::Held(MISSION_PAUSED.to_owned()))
                .await?;
            missions += 1;
        }
    }
    waypost_tools::doubt_unsent_approvals(tx).await?;
    let schedules = sqlx::query!(
        "UPDATE schedules SET enabled = false, problem = $1 WHERE enabled",
        SCHEDULE_PAUSED
    );
    let schedules = schedules.execute(tx).await?.rows_affected();
    Ok(PausedWork {
        missions,
        schedules,
    })
}
