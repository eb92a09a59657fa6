//! The banner that warns of a budget, or a member's cap, that is nearly or wholly spent.

use icondata_lu::{LuTriangleAlert, LuX};
use leptos::prelude::*;
use waypost_api::{Role, Spend};
use waypost_frontend_logic::budget::{BudgetWarning, Period};

use crate::browser::{self, href};
use crate::components::{Icon, IconButton};
use crate::storage;

/// Each period's warning is dismissed by itself, so that the month's never hides a day's.
fn dismissal_key(warning: &BudgetWarning) -> &'static str {
    match warning.period {
        Period::Day => "dismissed.day",
        Period::Month => "dismissed.month",
    }
}

#[component]
pub fn BudgetBanner(spend: Memo<Option<Spend>>) -> impl IntoView {
    // The storage may be switched off, so this page's own dismissals are kept here too.
    let dismissed_here = RwSignal::new(Vec::<BudgetWarning>::new());
    let is_dismissed = move |warning: &BudgetWarning| {
        let is_same = |other: &BudgetWarning| {
            other.period == warning.period && other.fingerprint() == warning.fingerprint()
        };
        dismissed_here.read().iter().any(is_same)
            || storage::recall(dismissal_key(warning)) == Some(warning.fingerprint())
    };
    move || {
        let warning = BudgetWarning::most_urgent(spend.get()?, is_dismissed)?;
        let reader = if browser::is_admin() {
            Role::Admin
        } else {
            Role::Member
        };
        let text = warning.text(reader);
        let is_over = warning.is_over();
        let dismiss = move |_| {
            storage::remember(dismissal_key(&warning), &warning.fingerprint());
            dismissed_here.write().push(warning.clone());
        };
        Some(view! {
            <div class="banner" class:bad=is_over role="status">
                <Icon icon=LuTriangleAlert />
                <p>{text} " " <a href=href("/spend")>"See the spend"</a></p>
                <IconButton icon=LuX label="Dismiss" press=dismiss />
            </div>
        })
    }
}
