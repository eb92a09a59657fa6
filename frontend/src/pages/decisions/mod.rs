//! The Decisions page: the model and how it is doing, over a tab for each thing to do with it.

mod calibration;
mod model;
mod named;
mod playground;
mod record;
mod settings;

use leptos::prelude::*;

use crate::components::{Page, Tab, tabs};

#[component]
pub fn DecisionsPage() -> impl IntoView {
    let all = vec![
        Tab::new("playground", "Playground", || {
            (model::ModelCard(), playground::Playground()).into_any()
        }),
        Tab::new("calibration", "Calibration", || {
            calibration::CalibrationCards().into_any()
        }),
        Tab::new("named", "Named decisions", || named::NamedCard().into_any()).for_admins(),
        Tab::new("settings", "Thresholds and uses", || {
            settings::SettingsCard().into_any()
        })
        .for_admins(),
    ];
    view! {
        <Page
            title="Decisions"
            about="Quick questions with fixed answers, such as “is this command safe?”. One model \
                   gives a probability for each answer."
        >
            {tabs("Decisions", all)}
        </Page>
    }
}
