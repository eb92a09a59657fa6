//! The sidebar's foot: today's spend, the theme, and the way out.

use std::time::Duration;

use icondata_lu::{LuLogOut, LuMonitor, LuMoon, LuSun};
use leptos::prelude::*;
use waypost_api::{Spend, total_text};

use crate::api;
use crate::browser::{self, href};
use crate::components::{Icon, IconButton};

const THEMES: [(&str, icondata_core::Icon); 3] = [("system", LuMonitor), ("light", LuSun), ("dark", LuMoon)];

#[component]
pub fn Foot() -> impl IntoView {
    let spend = api::resource(|| api::get::<Spend>("/spend"));
    // This is also what notices a lost connection on an idle page.
    set_interval(move || spend.refetch(), Duration::from_secs(10));
    let today = Memo::new(move |_| spend.get().and_then(Result::ok).map(|spend| spend.day));
    let total = move || today.get().map_or("…".to_owned(), |day| total_text(Some(day.spend_usd), day.unpriced_steps));
    let reset = move || today.get().map(|day| format!(" · resets at {}", browser::clock_time(day.resets_at)));
    view! {
        <div class="foot">
            <a class="spend" href=href("/runs") title="A day begins at midnight UTC">
                <strong>{total}</strong>
                <span class="hint">"Today"{reset}</span>
            </a>
            <ThemeSwitch />
            <form method="post" action=href("/logout")>
                <button class="icon-button" aria-label="Log out" title="Log out">
                    <Icon icon=LuLogOut />
                </button>
            </form>
        </div>
    }
}

#[component]
fn ThemeSwitch() -> impl IntoView {
    let saved = browser::recall("theme");
    let chosen = RwSignal::new(THEMES.iter().position(|(name, _)| Some(*name) == saved.as_deref()).unwrap_or(0));
    let next = move |_| {
        chosen.update(|at| *at = (*at + 1) % THEMES.len());
        let (name, _) = THEMES[chosen.get_untracked()];
        browser::remember("theme", name);
        let _ = document().document_element().map(|html| html.set_attribute("data-theme", name));
    };
    move || {
        let (name, icon) = THEMES[chosen.get()];
        view! { <IconButton icon label=format!("Theme: {name}") on:click=next /> }
    }
}
