//! The Settings page, whose tabs are part of the address.

mod account;
mod audit;
mod budgets;
mod catalogue;
mod channels;
mod data;
mod key_dialog;
mod keys;
mod links;
mod member_dialog;
mod members;
mod retention;
mod turns;

use leptos::prelude::*;
use waypost_api::{MonthlySpend, Usd, total_text};

use super::{Tab, tabs, typed_count, typed_usd};
use crate::browser;
use crate::components::Page;

#[component]
pub fn SettingsPage() -> impl IntoView {
    let all: [(bool, Tab); 8] = [
        (
            true,
            ("budgets", "Budgets and prices", || {
                (budgets::BudgetCard(), catalogue::CatalogueCard()).into_any()
            }),
        ),
        (true, ("chats", "Chats", || turns::TurnCard().into_any())),
        (false, ("keys", "Keys", || keys::KeyCards().into_any())),
        (
            false,
            ("messengers", "Messengers", || {
                (
                    browser::is_admin().then(channels::ChannelCard),
                    links::LinkCard(),
                )
                    .into_any()
            }),
        ),
        (
            true,
            ("members", "Members", || members::MemberCard().into_any()),
        ),
        (
            true,
            ("data", "Data", || {
                (data::FileCard(), retention::RetentionCard()).into_any()
            }),
        ),
        (
            true,
            ("audit", "Audit trail", || audit::AuditCard().into_any()),
        ),
        (
            false,
            ("account", "Account", || account::AccountCards().into_any()),
        ),
    ];
    let shown = all
        .into_iter()
        .filter(|(for_admins, _)| !for_admins || browser::is_admin())
        .map(|(_, tab)| tab);
    let about = if browser::is_admin() {
        "Limits, access for people and programs, and who changed what."
    } else {
        "Your keys, your messengers and your password."
    };
    view! {
        <Page title="Settings" about>
            {tabs("Settings", shown.collect())}
        </Page>
    }
}

fn month_text(month: &MonthlySpend, cap: Option<Usd>) -> String {
    let cap = cap.map(|cap| format!(" of {cap}")).unwrap_or_default();
    let estimated = Usd(month.counted_usd.0 - month.spend_usd.0);
    let estimated = (!cap.is_empty() && estimated > Usd::ZERO)
        .then(|| format!(", counted as {}", month.counted_usd));
    format!(
        "{}{}{cap} this month",
        total_text(Some(month.spend_usd), month.unpriced_steps),
        estimated.unwrap_or_default()
    )
}

fn cap_badge(month: &MonthlySpend, cap: Option<Usd>) -> impl IntoView + use<> {
    cap.filter(|cap| month.counted_usd >= *cap)
        .map(|_| view! { <span class="badge bad">"cap reached"</span> })
}
