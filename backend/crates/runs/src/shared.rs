//! What all runs of one process share.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use waypost_ledger::{HealthRegistry, Metrics, Tally};

use crate::live::LiveRuns;
use crate::telemetry::Telemetry;
use crate::writer::Writer;

/// How often to look at a run that another process holds, or held.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Shared {
    pub pool: PgPool,
    pub metrics: Arc<Metrics>,
    /// The health of each provider's models, which the gateway scores them by.
    pub statistics: HealthRegistry,
    /// This month's spend of each member and key, which caps are checked against.
    pub tally: Tally,
    pub telemetry: Telemetry,
    pub live: Arc<LiveRuns>,
    pub writer: Writer,
    /// How long a run may go without a heartbeat before it is marked as interrupted.
    pub dead_after: Duration,
    /// Reloads of the kill switch hold this, so that an older read never replaces a newer one.
    pub kill_switch_reload: tokio::sync::Mutex<()>,
    /// Holds up a shutdown until the end of every run is recorded.
    pub unfinished: TaskTracker,
    /// Fires when the server shuts down.
    pub closing: CancellationToken,
}
