//! What a card says of its entry's health, and its score split by factor.

use leptos::prelude::*;
use waypost_api::{Reason, Resolved, Strategy, duration_text};

use crate::browser;

/// In the order of [`Factors::shares`](waypost_api::Factors::shares).
pub const FACTORS: [&str; 3] = ["price", "latency", "speed"];

pub fn standing(entry: Resolved, strategy: Strategy) -> impl IntoView {
    let figures = [
        Some(if entry.has_history {
            format!("{:.0}% up", (100.0 * entry.uptime).floor())
        } else {
            "No requests yet".to_owned()
        }),
        entry.latency_ms.map(|ms| duration_text(ms.round() as i64)),
        entry
            .tokens_per_second
            .map(|speed| format!("{speed:.0} tok/s")),
    ];
    let mark = match (entry.cooling_until, entry.reason) {
        (Some(until), _) => Some(format!(
            "Cooling down for {} s",
            browser::seconds_until(until)
        )),
        (None, Reason::Trial) => Some("Next, for a fresh measurement".to_owned()),
        (None, _) => entry
            .failing
            .then(|| "Failed most recent requests".to_owned()),
    };
    let bar = entry.score.zip(entry.factors.shares(strategy)).map(|(score, shares)| {
        let factors = [entry.factors.price, entry.factors.latency, entry.factors.speed];
        let told: Vec<_> = FACTORS.iter().zip(factors).map(|(name, factor)| format!("{name} {factor:.2}")).collect();
        let told = format!("Score {score:.2}: {}, times uptime {:.2}", told.join(", "), entry.uptime);
        let part = |(at, share): (usize, f64)| {
            view! { <span class=format!("series-{at}") style:width=format!("{:.1}%", 100.0 * share * entry.uptime)></span> }
        };
        view! {
            <span class="score" role="img" aria-label=told.clone() title=told>
                <span class="meter">{shares.into_iter().enumerate().map(part).collect_view()}</span>
                {format!("{score:.2}")}
            </span>
        }
    });
    view! {
        <span class="muted" title="Uptime, time to first content, and tokens a second">
            {figures.into_iter().flatten().collect::<Vec<_>>().join(" · ")}
        </span>
        {bar}
        {mark.map(|mark| view! { <span class="warning">{mark}</span> })}
    }
}
