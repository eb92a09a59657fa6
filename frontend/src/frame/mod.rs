//! What surrounds every page: the sidebar, which is a drawer on a phone, and the banners.

mod budget;
mod chats;
mod decisions;
mod double_click;
mod foot;
mod password;
mod switch;

use icondata_lu::{
    LuActivity, LuBot, LuBrain, LuFlaskConical, LuKeyRound, LuLibrary, LuMenu, LuRocket, LuRoute,
    LuScale, LuServer, LuSettings, LuSquarePen, LuWallet, LuWifiOff, LuWrench,
};
use leptos::ev;
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};
use waypost_api::{KillSwitch, Spend};

use self::budget::BudgetBanner;
use self::chats::ChatList;
use self::decisions::DecisionBanner;
use self::foot::Foot;
use self::password::PasswordBanner;
use self::switch::KillBanner;
use crate::api;
use crate::browser::{self, href};
use crate::components::{Icon, IconButton, Questions};
use crate::pages::COMPOSER;

#[component]
pub fn Frame(children: Children) -> impl IntoView {
    let navigate = use_navigate();
    Effect::new(move || {
        if let Some((path, replace)) = browser::DESTINATION.get() {
            untrack(|| {
                navigate(
                    &path,
                    NavigateOptions {
                        resolve: false,
                        replace,
                        ..NavigateOptions::default()
                    },
                )
            });
        }
    });
    // Another tab, or another program, may have changed things meanwhile.
    window_event_listener(ev::focus, |_| api::refresh());
    window_event_listener(ev::offline, |_| api::refresh());

    let read = api::resource(|| async {
        Ok((api::get("/spend").await?, api::get("/kill-switch").await?))
    });
    // This is also what notices a lost connection on an idle page.
    api::keep_fresh(move || read.refetch());
    let latest = Memo::new(move |before: Option<&Option<(Spend, KillSwitch)>>| {
        read.get().and_then(Result::ok).or_else(|| before?.clone())
    });
    let (spend, switch) = (
        Memo::new(move |_| latest.get().unzip().0),
        Memo::new(move |_| latest.get().unzip().1.unwrap_or_default()),
    );

    let drawer = RwSignal::new(false);
    let close_on_link = move |event: ev::MouseEvent| {
        if event_target::<web_sys::Element>(&event)
            .closest("a")
            .is_ok_and(|link| link.is_some())
        {
            drawer.set(false);
            browser::focus_soon(COMPOSER);
        }
    };
    let close_on_escape = move |event: ev::KeyboardEvent| {
        if event.key() == "Escape" && drawer.get_untracked() {
            event.prevent_default();
            drawer.set(false);
        }
    };
    let logo = document()
        .query_selector("link[rel=icon]")
        .ok()
        .flatten()
        .and_then(|icon| icon.get_attribute("href"));
    let for_admins = [
        ("/agents", "Agents", LuBot),
        ("/routes", "Routes", LuRoute),
        ("/providers", "Providers", LuServer),
        ("/secrets", "Secrets", LuKeyRound),
        ("/tools", "Tools", LuWrench),
        ("/evals", "Evals", LuFlaskConical),
    ];
    let for_all = [
        ("/knowledge", "Knowledge", LuLibrary),
        ("/memory", "Memory", LuBrain),
        ("/decisions", "Decisions", LuScale),
        ("/missions", "Missions", LuRocket),
        ("/runs", "Runs", LuActivity),
        ("/spend", "Spend", LuWallet),
        ("/settings", "Settings", LuSettings),
    ];
    let pages = for_admins
        .into_iter()
        .filter(|_| browser::is_admin())
        .chain(for_all);
    let page = |(path, name, icon)| {
        view! {
            <NavLink path=path>
                <Icon icon />
                {name}
            </NavLink>
        }
    };
    view! {
        <div class="frame" class:drawer-open=drawer on:keydown=close_on_escape on:click:capture=double_click::guard()>
            <header class="topbar">
                <IconButton
                    icon=LuMenu
                    label="Menu"
                    attr:aria-expanded=move || drawer.get().to_string()
                    press=move |_| drawer.update(|open| *open = !*open)
                />
                <span class="brand">"Waypost"</span>
                <a class="icon-button" href=href("/") aria-label="New chat">
                    <Icon icon=LuSquarePen />
                </a>
            </header>
            <div class="scrim" on:click=move |_| drawer.set(false)></div>
            <aside class="sidebar" on:click=close_on_link>
                <div class="brand">
                    <img src=logo alt="" />
                    "Waypost"
                </div>
                <NavLink path="/">
                    <Icon icon=LuSquarePen />
                    "New chat"
                </NavLink>
                <ChatList />
                <nav class="pages" aria-label="Pages">
                    {pages.map(page).collect_view()}
                </nav>
                <Foot spend switch />
            </aside>
            <main>
                <Show when=|| api::OFFLINE.get()>
                    <p class="banner" role="status">
                        <Icon icon=LuWifiOff />
                        "The connection is lost. Trying again…"
                    </p>
                </Show>
                <KillBanner switch />
                <PasswordBanner />
                <BudgetBanner spend />
                {browser::is_admin().then(DecisionBanner)}
                {children()}
            </main>
            <Questions />
        </div>
    }
}

/// Marked while its page, or one under it, is open.
#[component]
fn NavLink(#[prop(into)] path: String, children: Children) -> impl IntoView {
    let (here, target) = (use_location().pathname, href(&path));
    let current = move || {
        let is_here = here
            .read()
            .strip_prefix(&href(&path))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        is_here.then_some("page")
    };
    view! {
        <a class="nav-link" href=target aria-current=current>
            {children()}
        </a>
    }
}
