//! The banner that warns of a budget, or a member's cap, that is nearly or wholly spent.

use icondata_lu::{LuTriangleAlert, LuX};
use leptos::prelude::*;
use waypost_api::{Spend, SpendWindow, Usd, total_text};

use crate::browser::{self, href};
use crate::components::{Icon, IconButton};
use crate::storage;

/// One budget's warning. Each is dismissed by itself, so the month's never hides a day's.
struct Warning {
    /// Where its dismissal is kept.
    key: &'static str,
    /// Begins a sentence about its spend.
    whose: &'static str,
    window: SpendWindow,
    limit: Usd,
}

impl Warning {
    fn of(key: &'static str, whose: &'static str, window: SpendWindow) -> Option<Self> {
        let limit = window.limit_usd.filter(|_| window.warns())?;
        Some(Self {
            key,
            whose,
            window,
            limit,
        })
    }

    /// A warning that was dismissed comes back only when this changes: at the next level, limit or window.
    fn occasion(&self) -> String {
        format!(
            "{} {} {}",
            self.window.resets_at, self.limit, self.window.over
        )
    }

    fn text(&self) -> String {
        let Self {
            whose,
            window,
            limit,
            ..
        } = self;
        let spent = total_text(Some(window.spend_usd), window.unpriced_steps);
        match (browser::is_admin(), window.over) {
            (true, true) => format!("{whose} spend of {spent} is over its budget of {limit}. "),
            (true, false) => format!("{whose} spend of {spent} is near its budget of {limit}. "),
            (false, true) => format!(
                "You have reached your cap of {limit} for this month. An admin can raise it. "
            ),
            (false, false) => {
                format!("You have spent {spent} of your cap of {limit} for this month. ")
            }
        }
    }
}

#[component]
pub fn BudgetBanner(spend: Memo<Option<Spend>>) -> impl IntoView {
    // The storage may be switched off, so this page's own dismissals are kept here too.
    let dismissed_here = RwSignal::new(Vec::<(&str, String)>::new());
    move || {
        let Spend { day, month } = spend.get()?;
        let is_dismissed = |warning: &Warning| {
            dismissed_here
                .read()
                .contains(&(warning.key, warning.occasion()))
                || storage::recall(warning.key) == Some(warning.occasion())
        };
        let warnings = [
            Warning::of("dismissed.day", "Today's", day),
            Warning::of("dismissed.month", "This month's", month),
        ];
        let open = warnings
            .into_iter()
            .flatten()
            .filter(|warning| !is_dismissed(warning));
        let warning = open.max_by_key(|warning| warning.window.over)?;

        let text = warning.text();
        let is_over = warning.window.over;
        let dismiss = move |_| {
            storage::remember(warning.key, &warning.occasion());
            dismissed_here
                .write()
                .push((warning.key, warning.occasion()));
        };
        Some(view! {
            <div class="banner" class:bad=is_over role="status">
                <Icon icon=LuTriangleAlert />
                <p>{text} <a href=href("/spend")>"See the spend"</a></p>
                <IconButton icon=LuX label="Dismiss" press=dismiss />
            </div>
        })
    }
}
