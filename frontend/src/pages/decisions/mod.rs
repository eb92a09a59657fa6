//! The Decisions page: the model and how it is doing, over a tab for each thing to do with it.

mod calibration;
mod model;
mod named;
mod playground;
mod record;
mod settings;

use leptos::prelude::*;

use super::{Tab, tabs};
use crate::browser;
use crate::components::Page;

#[component]
pub fn DecisionsPage() -> impl IntoView {
    let all: [(bool, Tab); 4] = [
        (
            false,
            ("playground", "Playground", || {
                (model::ModelCard(), playground::Playground()).into_any()
            }),
        ),
        (
            false,
            ("calibration", "Calibration", || {
                calibration::CalibrationCards().into_any()
            }),
        ),
        (
            true,
            ("named", "Named decisions", || named::NamedCard().into_any()),
        ),
        (
            true,
            ("settings", "Thresholds and uses", || {
                settings::SettingsCard().into_any()
            }),
        ),
    ];
    let shown = all
        .into_iter()
        .filter(|(for_admins, _)| !for_admins || browser::is_admin())
        .map(|(_, tab)| tab);
    view! {
        <Page title="Decisions" about="Small judgments, answered with probabilities by one model and never by another.">
            {tabs("Decisions", shown.collect())}
        </Page>
    }
}

/// One option on each line.
fn typed_options(lines: &str) -> Vec<waypost_api::DecisionOption> {
    lines
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(waypost_api::DecisionOption::from_typed)
        .collect()
}
