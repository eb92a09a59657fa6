//! The banner that warns of a budget, or a member's cap, that is nearly or wholly spent.

use icondata_lu::{LuTriangleAlert, LuX};
use leptos::prelude::*;
use waypost_api::{Spend, total_text};

use crate::browser::{self, href};
use crate::components::{Icon, IconButton};

/// Once dismissed, it comes back only for something new: the next level, limit or window.
#[component]
pub fn BudgetBanner(spend: Memo<Option<Spend>>) -> impl IntoView {
    let dismissed = RwSignal::new(browser::recall("dismissed").unwrap_or_default());
    move || {
        let Spend { day, month } = spend.get()?;
        let warning = [("Today's", day), ("This month's", month)].into_iter().filter(|(_, window)| window.warns());
        let (whose, window) = warning.max_by_key(|(_, window)| window.over)?;
        let (limit, spent) = (window.limit_usd?, total_text(Some(window.spend_usd), window.unpriced_steps));
        let occasion =
            Some(format!("{} {limit} {}", window.resets_at, window.over)).filter(|now| *now != *dismissed.read())?;
        let dismiss = move |_| {
            browser::remember("dismissed", &occasion);
            dismissed.set(occasion.clone());
        };
        let text = match (browser::is_admin(), window.over) {
            (true, true) => format!("{whose} spend of {spent} is over its budget of {limit}. "),
            (true, false) => format!("{whose} spend of {spent} is near its budget of {limit}. "),
            (false, true) => format!("You have reached your cap of {limit} for this month. An admin can raise it. "),
            (false, false) => format!("You have spent {spent} of your cap of {limit} for this month. "),
        };
        Some(view! {
            <div class="banner" class:bad=window.over role="status">
                <Icon icon=LuTriangleAlert />
                <p>{text} <a href=href("/spend")>"See the spend"</a></p>
                <IconButton icon=LuX label="Dismiss" press=dismiss />
            </div>
        })
    }
}
