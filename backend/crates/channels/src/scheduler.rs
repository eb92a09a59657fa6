//! Runs the crate's tasks: a receiver for each enabled channel, a worker for each queue that has
//! something waiting, and the periodic check for alerts.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use waypost_core::error::{Error, Result};

use crate::bots::enabled_bots;
use crate::inbox::Priority;
use crate::service::{BotConfig, Channels};

/// The scheduler looks this often for replies whose wait is over.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const ALERT_INTERVAL: Duration = Duration::from_secs(3);
/// After the database has failed, work pauses for this long.
const RETRY_DELAY: Duration = Duration::from_secs(5);

type Receivers = HashMap<BotConfig, AbortOnDropHandle<()>>;

/// One of a link's three queues. Each is worked through one item at a time, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Queue {
    link: Uuid,
    kind: QueueKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum QueueKind {
    Inbox(Priority),
    Outbox,
}

impl Channels {
    /// Receives, answers and sends messages, until the future is dropped.
    pub async fn serve(&self) {
        let mut receivers = Receivers::new();
        let mut receivers_are_stale = true;
        let mut workers = JoinSet::new();
        let mut busy_queues = HashSet::new();
        let mut alert_timer = tokio::time::interval(ALERT_INTERVAL);
        alert_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);

        loop {
            if receivers_are_stale {
                receivers_are_stale = self.reconcile_receivers(&mut receivers).await.is_err();
            }
            let has_bots = !receivers.is_empty();
            let waiting = if has_bots {
                self.waiting_queues().await
            } else {
                Ok(Vec::new())
            };
            let database_failed = receivers_are_stale || waiting.is_err();

            for queue in waiting.unwrap_or_default() {
                if busy_queues.insert(queue) {
                    workers.spawn(self.clone().work_on(queue));
                }
            }

            let delay = if database_failed {
                RETRY_DELAY
            } else {
                POLL_INTERVAL
            };
            tokio::select! {
                () = self.reconfigured.notified() => receivers_are_stale = true,
                () = self.inbox_changed.notified() => {}
                () = tokio::time::sleep(delay), if has_bots || database_failed => {}
                _ = alert_timer.tick(), if has_bots && !database_failed => {
                    let _ = self.send_alerts().await;
                }
                Some(joined) = workers.join_next() => {
                    if let Ok(queue) = joined {
                        busy_queues.remove(&queue);
                    }
                }
            }
        }
    }

    /// Starts and stops tasks until each enabled channel has one that receives for it.
    async fn reconcile_receivers(&self, receivers: &mut Receivers) -> sqlx::Result<()> {
        let bots = enabled_bots(&self.pool).await?;
        receivers.retain(|bot, _| bots.contains(bot));
        for bot in bots {
            receivers.entry(bot.clone()).or_insert_with(|| {
                let task = tokio::spawn(self.clone().keep_receiving(bot));
                AbortOnDropHandle::new(task)
            });
        }
        Ok(())
    }

    /// Handles the oldest item in a queue. Returns the queue, so that it can be marked as free.
    async fn work_on(self, queue: Queue) -> Queue {
        let work = async {
            match queue.kind {
                QueueKind::Inbox(priority) => self.answer_next(queue.link, priority).await,
                QueueKind::Outbox => self.deliver_next(queue.link).await,
            }
        };
        // A panic is a failure like any other, so that the queue is freed and tried again later.
        let outcome = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(outcome) => outcome,
            Err(_) => Err(Error::internal("the worker of a channel's queue panicked")),
        };
        if outcome.is_err() {
            tokio::time::sleep(RETRY_DELAY).await;
        }
        queue
    }

    /// Returns the queues of enabled channels whose oldest item can be handled at once.
    async fn waiting_queues(&self) -> Result<Vec<Queue>> {
        let rows = sqlx::query!(
            r#"SELECT link_id AS "link!", is_urgent
               FROM (SELECT link_id, is_urgent FROM inbox WHERE message IS NOT NULL
                     UNION SELECT link_id, NULL FROM outbox
                           WHERE id IN (SELECT min(id) FROM outbox GROUP BY link_id)
                             AND not_before <= now()) AS waiting
               JOIN links ON links.id = link_id JOIN channels ON channels.id = channel_id
               WHERE enabled"#
        )
        .fetch_all(&self.pool)
        .await?;

        let mut queues = Vec::new();
        for row in rows {
            let kind = match row.is_urgent {
                Some(true) => QueueKind::Inbox(Priority::Urgent),
                Some(false) => QueueKind::Inbox(Priority::Normal),
                None => QueueKind::Outbox,
            };
            queues.push(Queue {
                link: row.link,
                kind,
            });
        }
        Ok(queues)
    }
}
