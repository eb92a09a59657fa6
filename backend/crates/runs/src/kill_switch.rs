//! The kill switch, which halts every run of every replica, except for commands.
//!
//! A run that begins while the switch is engaged is halted from its start, and a halted run issues
//! no step.

use waypost_api::{KillSwitch, RunKind};
use waypost_core::error::Result;
use waypost_store::db::{self, Actor};

use crate::Runs;
use crate::early_end::EarlyEnd;
use crate::stop::wait_until_stopped;

impl Runs {
    pub async fn kill_switch(&self) -> sqlx::Result<KillSwitch> {
        sqlx::query_as!(
            KillSwitch,
            r#"SELECT engaged_at IS NOT NULL AS "engaged!", engaged_at, engaged_by
               FROM kill_switch"#
        )
        .fetch_one(&self.shared.pool)
        .await
    }

    /// Engages or releases the switch. Returns the kinds of the runs that it stopped, once those of
    /// this process have ended.
    pub async fn set_kill_switch(&self, actor: &Actor, engaged: bool) -> Result<Vec<RunKind>> {
        let mut change = db::begin_change(&self.shared.pool, actor).await?;
        sqlx::query!(
            "UPDATE kill_switch
             SET engaged_at = CASE WHEN $1 THEN coalesce(engaged_at, now()) END,
                 engaged_by = CASE WHEN $1 THEN coalesce(engaged_by, $2) END",
            engaged,
            actor.who
        )
        .execute(&mut *change)
        .await?;

        let remote = if engaged {
            self.running_elsewhere(&mut change, None).await?
        } else {
            Vec::new()
        };
        let mut local = self.running_here();
        let runs = self.clone();
        change
            .commit_and(async move { runs.reload_kill_switch().await })
            .await?;

        local.retain(|live| engaged && live.was_killed());
        let mut stopped = wait_until_stopped(local).await;
        stopped.extend(remote.iter().map(|run| run.kind));
        Ok(stopped)
    }

    /// Reads the switch from Postgres, and applies it to the runs of this process.
    pub async fn reload_kill_switch(&self) -> sqlx::Result<()> {
        let _reloading = self.shared.kill_switch_reload.lock().await;
        let switch = self.kill_switch().await?;
        self.shared.live.set_kill_switch(switch.engaged);
        Ok(())
    }

    /// Fails while the switch is engaged. It guards requests to a provider that are not steps, and
    /// work that can wait.
    pub fn require_kill_switch_released(&self) -> Result<()> {
        if self.shared.live.is_kill_switch_engaged() {
            return Err(EarlyEnd::Killed.into());
        }
        Ok(())
    }
}
