//! Reads and saves the settings under `/settings`: those that govern how a chat message is
//! answered, and the number of days for which content is kept.

use serde_json::{Map, Value, json};
use waypost_api::{RetentionPreview, TurnSettings};

use super::{Baseline, Reply, Topic, Topics, request};

pub fn get() -> Reply<TurnSettings> {
    request::read(Topic::Settings, "/settings")
}

/// Saves some fields of [`TurnSettings`]. The values are JSON and not that type, so that the server
/// is the one to check them and to name a field that is wrong.
pub fn update(baseline: Baseline, fields: &Map<String, Value>) -> Reply<()> {
    // The settings decide where the context of an endless chat begins.
    let changed = Topics::of(&[Topic::Settings, Topic::Chats, Topic::Audit]);
    baseline.save("/settings", fields, changed)
}

/// Counts what a retention of `days` would remove now.
pub fn preview_retention(days: u32) -> Reply<RetentionPreview> {
    let path = format!("/settings/retention-preview?retention_days={days}");
    request::read(Topic::Settings, &path)
}

/// Sets how long content of every kind is kept. `None` keeps it for good.
pub fn set_retention(baseline: Baseline, days: Option<u32>) -> Reply<()> {
    baseline.save("/settings", &json!({ "retention_days": days }), Topics::ALL)
}
