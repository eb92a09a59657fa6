//! Tells the admins' linked chats of a budget that is nearly or wholly spent, and of a provider that is down.

use std::time::Duration;

use chrono::Utc;
use tokio::time::{Interval, MissedTickBehavior};
use waypost_api::total_text;
use waypost_chat::plain;
use waypost_core::error::Result;

use super::Channels;

const EVERY: Duration = Duration::from_secs(3);

pub(super) fn timer() -> Interval {
    let mut timer = tokio::time::interval(EVERY);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}

impl Channels {
    pub(super) async fn send_alerts(&self) -> Result<()> {
        let spend = waypost_ledger::spend(&self.pool, Utc::now()).await?;
        for (whose, window) in [("Today's", spend.day), ("This month's", spend.month)] {
            let Some(limit) = window.limit_usd.filter(|_| window.warns()) else {
                continue;
            };
            let (spent, level) = (
                total_text(Some(window.spend_usd), window.unpriced_steps),
                if window.over { "over" } else { "near" },
            );
            let event = format!("{whose} {} {level} {limit}", window.resets_at);
            self.alert(
                &event,
                &format!("{whose} spend of {spent} is **{level} its budget** of {limit}."),
            )
            .await?;
        }
        // Failures that only fade with time end no outage, so it takes an answer before the next is told.
        let mut recovered = Vec::new();
        for (provider, is_down) in self.gateway.outages() {
            let event = format!("down {provider}");
            match is_down {
                true => {
                    self.alert(
                        &event,
                        &format!(
                            "The provider **{} is down**: most of its recent requests have failed.",
                            plain(&provider)
                        ),
                    )
                    .await?
                }
                false => recovered.push(event),
            }
        }
        sqlx::query!("DELETE FROM alerts WHERE event = ANY($1)", &recovered)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// An event counts as told only if there was an admin to tell.
    async fn alert(&self, event: &str, markdown: &str) -> Result<()> {
        sqlx::query!(
            "WITH admins AS (SELECT l.id FROM links l JOIN users u ON u.id = user_id JOIN channels c ON c.id = channel_id
                             WHERE role = 'admin' AND u.enabled AND c.enabled),
                  told AS (INSERT INTO alerts SELECT $1 FROM admins LIMIT 1 ON CONFLICT DO NOTHING RETURNING event)
             INSERT INTO outbox (link_id, markdown) SELECT id, $2 FROM admins, told",
            event,
            markdown
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
