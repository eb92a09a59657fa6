//! Spend against its limit, as a thin bar.

use leptos::prelude::*;
use waypost_api::SpendWindow;

#[component]
pub fn Meter(window: SpendWindow) -> impl IntoView {
    let share = window.spend_usd.as_f64() / window.limit_usd?.as_f64().max(f64::MIN_POSITIVE);
    let width = format!("{:.1}%", 100.0 * share.min(1.0));
    Some(view! {
        <span class="meter">
            <span
                class:warn=window.is_near_or_over_limit()
                class:bad=window.over
                style:width=width
            ></span>
        </span>
    })
}
