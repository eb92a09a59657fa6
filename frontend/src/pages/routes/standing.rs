//! The health of a route's entry, and its score split by factor, as its card shows them.

use leptos::prelude::*;
use waypost_api::{Reason, Resolved, Strategy, duration_text};

use crate::browser;

/// The names of a score's factors, in the order of
/// [`Factors::shares`](waypost_api::Factors::shares).
pub const FACTORS: [&str; 3] = ["price", "latency", "speed"];

pub fn health_and_score(entry: Resolved, strategy: Strategy) -> impl IntoView {
    view! {
        <span class="muted" title="Uptime, time to first content, and tokens a second">
            {health_text(&entry)}
        </span>
        {score_bar(&entry, strategy)}
        {warning(&entry).map(|text| view! { <span class="warning">{text}</span> })}
    }
}

fn health_text(entry: &Resolved) -> String {
    let mut figures = Vec::new();
    if entry.has_history {
        figures.push(format!("{:.0}% up", (100.0 * entry.uptime).floor()));
    } else {
        figures.push("No requests yet".to_owned());
    }
    if let Some(ms) = entry.latency_ms {
        figures.push(duration_text(ms.round() as i64));
    }
    if let Some(speed) = entry.tokens_per_second {
        figures.push(format!("{speed:.0} tok/s"));
    }
    figures.join(" · ")
}

fn warning(entry: &Resolved) -> Option<String> {
    if let Some(until) = entry.cooling_until {
        let seconds = browser::seconds_until(until);
        return Some(format!("Cooling down for {seconds} s"));
    }
    if entry.reason == Reason::Trial {
        return Some("Next, for a fresh measurement".to_owned());
    }
    entry
        .failing
        .then(|| "Failed most recent requests".to_owned())
}

fn score_bar(entry: &Resolved, strategy: Strategy) -> Option<impl IntoView + use<>> {
    let score = entry.score?;
    let shares = entry.factors.shares(strategy)?;
    let uptime = entry.uptime;
    let description = format!(
        "Score {score:.2}: price {:.2}, latency {:.2}, speed {:.2}, times uptime {uptime:.2}",
        entry.factors.price, entry.factors.latency, entry.factors.speed,
    );
    let part = |(index, share): (usize, f64)| {
        let width = format!("{:.1}%", 100.0 * share * uptime);
        view! { <span class=format!("series-{index}") style:width=width></span> }
    };
    Some(view! {
        <span class="score" role="img" aria-label=description.clone() title=description>
            <span class="meter">{shares.into_iter().enumerate().map(part).collect_view()}</span>
            {format!("{score:.2}")}
        </span>
    })
}
