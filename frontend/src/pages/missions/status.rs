//! A mission's status and spend, as the list and the mission's own page both show them.

use leptos::prelude::*;
use waypost_api::{Mission, MissionStatus, total_text};

pub fn badge(status: MissionStatus) -> impl IntoView {
    let class = match status {
        MissionStatus::Done => "badge good",
        MissionStatus::Waiting | MissionStatus::Paused => "badge warn",
        MissionStatus::Failed => "badge bad",
        MissionStatus::Running | MissionStatus::Cancelled => "badge",
    };
    view! { <span class=class>{status.as_str()}</span> }
}

pub fn spend_text(mission: &Mission) -> String {
    let spent = total_text(Some(mission.spend_usd), mission.unpriced_steps);
    format!("{spent} of {}", mission.budget_usd)
}
