//! Renews and releases the lease that makes a mission one process's to work on.

use std::convert::Infallible;
use std::time::Duration;

use uuid::Uuid;
use waypost_api::Usd;
use waypost_core::error::Result;
use waypost_runs::{Allowance, Run};

use crate::Missions;
use crate::record::MissionRecord;

/// A lease is renewed at least this many times in its duration, so that a slow renewal is harmless.
const RENEWALS_PER_LEASE: u32 = 8;
/// A renewal also picks up a change of the budget, so a long lease is renewed this often too.
const MAX_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

impl Missions {
    /// A lease lasts as long as a run may go without a heartbeat.
    pub(crate) fn lease_duration(&self) -> Duration {
        self.runs.dead_after()
    }

    /// Renews the lease for as long as it is polled, and passes changes of the budget on to the
    /// run. If the lease is lost, it stops the run, because another process goes on from there.
    pub(crate) async fn keep_lease(
        &self,
        mission: &MissionRecord,
        lease: Uuid,
        run: &Run,
        allowance: Allowance,
    ) -> Infallible {
        let duration = self.lease_duration();
        let renewal_interval = MAX_RENEWAL_INTERVAL.min(duration / RENEWALS_PER_LEASE);
        loop {
            tokio::time::sleep(renewal_interval).await;
            match self.set_lease_expiry(mission.id, lease, duration).await {
                Ok(LeaseStatus::Held { budget }) => {
                    let usd = Usd(budget.0 - mission.spend().spent.0);
                    run.set_allowance(Allowance { usd, ..allowance });
                }
                Ok(LeaseStatus::Lost) => run.stop(),
                Err(_) => {}
            }
        }
    }

    pub(crate) async fn set_lease_expiry(
        &self,
        id: Uuid,
        lease: Uuid,
        from_now: Duration,
    ) -> Result<LeaseStatus> {
        let budget = sqlx::query_scalar!(
            r#"UPDATE missions SET leased_until = now() + make_interval(secs => $3)
               WHERE (id, lease) = ($1, $2)
               RETURNING budget_usd AS "budget: Usd""#,
            id,
            lease,
            from_now.as_secs_f64()
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(match budget {
            Some(budget) => LeaseStatus::Held { budget },
            None => LeaseStatus::Lost,
        })
    }
}

pub(crate) enum LeaseStatus {
    /// The lease is still this process's, and the mission has this budget.
    Held {
        budget: Usd,
    },
    Lost,
}
