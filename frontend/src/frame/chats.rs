//! The sidebar's chats, grouped by day, and the search in them.

use gloo_timers::future::TimeoutFuture;
use icondata_lu::LuSearch;
use leptos::prelude::*;
use waypost_api::{Chat, Page};

use super::nav_link::NavLink;
use crate::components::{Icon, each, loaded};
use crate::{api, browser};

const TYPING_PAUSE_MS: u32 = 150;

#[component]
pub fn ChatList() -> impl IntoView {
    let query = RwSignal::new(String::new());
    let pages = RwSignal::new(1);
    let chats = api::resource(move || {
        let query = query.get();
        let pages = pages.get();
        async move {
            if !query.is_empty() {
                TimeoutFuture::new(TYPING_PAUSE_MS).await;
            }
            api::chats::list(&query, pages).await
        }
    });
    // Chats begin, and get titles, without a write from this page. A search is too costly to
    // repeat.
    api::poll(move || {
        if query.read_untracked().is_empty() {
            chats.refetch();
        }
    });
    let empty_text = move || {
        if query.read().is_empty() {
            "Your chats appear here."
        } else {
            "No chat matches."
        }
    };
    let list = move |chats: Memo<Page<Chat>>| {
        let days = move || group_by_day(chats.get().items);
        view! {
            {each(days, |day| day.label.clone(), day_view)}
            <Show when=move || chats.read().items.is_empty()>
                <p class="hint">
                    {empty_text}
                </p>
            </Show>
            <Show when=move || chats.read().next.is_some()>
                <button type="button" class="nav-link muted" on:click=move |_| *pages.write() += 1>
                    "Show more"
                </button>
            </Show>
        }
    };
    view! {
        <label class="search">
            <Icon icon=LuSearch />
            <input
                type="search"
                aria-label="Search chats"
                placeholder="Search"
                maxlength="200"
                bind:value=query
            />
        </label>
        <nav class="chats" aria-label="Chats">
            {loaded(chats, list)}
        </nav>
    }
}

#[derive(Clone, PartialEq)]
struct Day {
    label: String,
    chats: Vec<Chat>,
}

fn group_by_day(chats: Vec<Chat>) -> Vec<Day> {
    let mut days: Vec<Day> = Vec::new();
    for chat in chats {
        let label = browser::day(chat.updated_at);
        match days.last_mut() {
            Some(day) if day.label == label => day.chats.push(chat),
            _ => days.push(Day {
                label,
                chats: vec![chat],
            }),
        }
    }
    days
}

fn day_view(day: Memo<Day>) -> impl IntoView {
    let link = |chat: Memo<Chat>| {
        let path = format!("/chats/{}", chat.read().id);
        let title = move || chat.read().shown_title().to_owned();
        view! {
            <NavLink path>
                <span title=title>{title}</span>
            </NavLink>
        }
    };
    view! {
        <p class="group">{day.read().label.clone()}</p>
        {each(move || day.get().chats, |chat| chat.id, link)}
    }
}
