//! The tools that an agent can be given, and the settings of the built-in ones.

use waypost_api::{ToolChoice, ToolSettings};

use super::{Baseline, Reply, Topic, Topics, request};

/// Lists the tools that change nothing, which a chat can use.
pub fn list_read_only() -> Reply<Vec<ToolChoice>> {
    request::read_list(Topic::Tools, "/tools")
}

/// Lists the tools that may write, which only missions get.
pub fn list_writing() -> Reply<Vec<ToolChoice>> {
    request::read_list(Topic::Tools, "/tools?writing=true")
}

pub fn settings() -> Reply<ToolSettings> {
    request::read(Topic::Tools, "/tools/settings")
}

/// Saves the settings. The server tries a new search engine first.
pub fn update_settings(baseline: Baseline, settings: &ToolSettings) -> Reply<()> {
    let changed = Topics::of(&[Topic::Tools, Topic::Secrets, Topic::Audit]);
    baseline.save("/tools/settings", settings, changed)
}
