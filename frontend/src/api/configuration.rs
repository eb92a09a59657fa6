//! The whole configuration as one TOML file.

use waypost_api::ConfigurationPlan;
use web_sys::File;

use super::{Reply, Topics, request};
use crate::browser::encode;

pub fn export_url() -> String {
    request::url("/configuration")
}

/// Returns what applying the file would do.
pub fn preview(file: File) -> Reply<ConfigurationPlan> {
    request::put("/configuration?dry_run=true")
        .file(file)
        .query()
}

/// Applies the file. This fails with a conflict if it would no longer do what `plan` showed.
pub fn apply(file: File, plan: &ConfigurationPlan) -> Reply<()> {
    let path = format!("/configuration?version={}", encode(&plan.version));
    request::put(&path).file(file).write(Topics::ALL)
}
