//! The sidebar's chats, grouped by day, and the search in them.

use gloo_timers::future::TimeoutFuture;
use icondata_lu::LuSearch;
use leptos::prelude::*;
use waypost_api::{Chat, Page};

use super::NavLink;
use crate::components::{Icon, each, loaded};
use crate::{api, browser};

const TYPING_PAUSE_MS: u32 = 150;

#[component]
pub fn ChatList() -> impl IntoView {
    let (query, pages) = (RwSignal::new(String::new()), RwSignal::new(1));
    let chats = api::resource(move || {
        let (query, pages) = (query.get(), pages.get());
        async move {
            if !query.is_empty() {
                TimeoutFuture::new(TYPING_PAUSE_MS).await;
            }
            api::pages::<Chat>(format!("/chats?q={}", browser::encode(&query)), pages).await
        }
    });
    // Titles are written, and chats begun, without this page seeing it. A search is too costly to repeat.
    api::keep_fresh(move || _ = query.read_untracked().is_empty().then(|| chats.refetch()));
    let list = move |chats: Memo<Page<Chat>>| {
        let days = move || {
            let dated: Vec<_> = chats
                .get()
                .items
                .into_iter()
                .map(|chat| (browser::day(chat.updated_at), chat))
                .collect();
            let day = |day: &[(String, Chat)]| {
                (
                    day[0].0.clone(),
                    day.iter().map(|(_, chat)| chat.clone()).collect(),
                )
            };
            dated
                .chunk_by(|one, next| one.0 == next.0)
                .map(day)
                .collect()
        };
        view! {
            {each(days, |(day, _)| day.clone(), day_view)}
            <Show when=move || chats.read().items.is_empty()>
                <p class="hint">
                    {move || if query.read().is_empty() { "Your chats appear here." } else { "No chat matches." }}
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
            <input type="search" aria-label="Search chats" placeholder="Search" maxlength="200" bind:value=query />
        </label>
        <nav class="chats" aria-label="Chats">
            {loaded(chats, list)}
        </nav>
    }
}

fn day_view(day: Memo<(String, Vec<Chat>)>) -> impl IntoView {
    let link = |chat: Memo<Chat>| {
        let (path, title) = (format!("/chats/{}", chat.read().id), move || {
            chat.read().shown_title().to_owned()
        });
        view! {
            <NavLink path>
                <span title=title>{title}</span>
            </NavLink>
        }
    };
    view! {
        <p class="group">{day.read().0.clone()}</p>
        {each(move || day.get().1, |chat| chat.id, link)}
    }
}
