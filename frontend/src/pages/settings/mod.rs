//! The Settings page.

mod budgets;
mod catalogue;
mod keys;

use leptos::prelude::*;

use crate::components::Page;

#[component]
pub fn SettingsPage() -> impl IntoView {
    view! {
        <Page title="Settings" about="Budgets, prices, and access for other programs.">
            <budgets::BudgetCard />
            <catalogue::CatalogueCard />
            <keys::KeyCards />
        </Page>
    }
}
