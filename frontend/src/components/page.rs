//! What every control page has: a heading, and a loading, an empty and an error state.

use std::hash::Hash;

use icondata_lu::LuCircleAlert;
use leptos::prelude::*;
use waypost_api::Problem;

use super::Icon;
use crate::api::{self, Data};
use crate::browser::{href, path_of};

pub fn set_title(title: &str) {
    document().set_title(&format!("{title} · Waypost"));
}

#[component]
pub fn Page(
    title: &'static str,
    about: &'static str,
    #[prop(optional, into)] action: ViewFn,
    children: Children,
) -> impl IntoView {
    set_title(title);
    view! {
        <div class="page">
            <header>
                <div>
                    <h1>{title}</h1>
                    <p class="muted">{about}</p>
                </div>
                {action.run()}
            </header>
            {children()}
        </div>
    }
}

/// The empty state of a view. Its children are the one next action.
#[component]
pub fn Empty(
    icon: icondata_core::Icon,
    title: &'static str,
    #[prop(into)] text: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="empty">
            <Icon icon />
            <h2>{title}</h2>
            <p class="muted">{text}</p>
            {children.map(|action| action())}
        </div>
    }
}

/// Shows a “Show more” button while a list has a further page, and counts the pages to read.
#[component]
pub fn ShowMore(
    has_more: impl Fn() -> bool + Send + Sync + 'static,
    pages: RwSignal<usize>,
) -> impl IntoView {
    view! {
        <Show when=has_more>
            <button type="button" class="button earlier" on:click=move |_| *pages.write() += 1>
                "Show more"
            </button>
        </Show>
    }
}

/// Links to the objects of a collection that depend on something.
#[component]
pub fn UsedBy(collection: &'static str, #[prop(into)] names: Signal<Vec<String>>) -> impl IntoView {
    let link = move |name: String| {
        view! {
            <a class="tag" href=href(&path_of(collection, &name))>
                {name.clone()}
            </a>
        }
    };
    move || {
        let names = names.get();
        if names.is_empty() {
            return None;
        }
        let links = names.into_iter().map(link).collect_view();
        Some(view! { <span class="used-by">"Used by " {links}</span> })
    }
}

/// Builds `content` once, when the data first comes. Later reads update it in place, so focus and
/// typing survive them.
pub fn loaded<T, V>(data: Data<T>, content: impl Fn(Memo<T>) -> V + Send + 'static) -> impl IntoView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let latest = api::last_loaded(data);
    let has_loaded = Memo::new(move |_| latest.read().is_some());
    let problem = move || {
        let Problem { code, message, .. } = data.read().as_ref()?.as_ref().err()?.clone();
        // The frame shows a lost connection, and what was read before it is still of use.
        if has_loaded.get() && code == api::UNREACHABLE {
            return None;
        }
        Some(view! {
            <div class="notice bad" role="alert">
                <Icon icon=LuCircleAlert />
                <p>{message}</p>
                <button type="button" class="button" on:click=move |_| data.refetch()>
                    "Try again"
                </button>
            </div>
        })
    };
    let body = move || {
        if !has_loaded.get() {
            return None;
        }
        let first = latest.get_untracked()?;
        Some(untrack(|| {
            let value = Memo::new(move |_| latest.get().unwrap_or_else(|| first.clone()));
            content(value)
        }))
    };
    view! {
        {problem}
        <Show when=move || data.read().is_none() && !has_loaded.get()>
            <div class="skeleton" role="status" aria-label="Loading"></div>
        </Show>
        {body}
    }
}

/// Builds a view for each item. A view stays in place while the item with its key changes.
pub fn each<T, K, V>(
    items: impl Fn() -> Vec<T> + Send + Sync + 'static,
    key: fn(&T) -> K,
    item_view: impl Fn(Memo<T>) -> V + Clone + Send + 'static,
) -> impl IntoView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: Eq + Hash + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let items = Memo::new(move |_| items());
    let child = move |first: T| {
        let wanted = key(&first);
        let item = Memo::new(move |_| {
            items
                .read()
                .iter()
                .find(|item| key(item) == wanted)
                .unwrap_or(&first)
                .clone()
        });
        untrack(|| item_view(item))
    };
    view! { <For each=move || items.get() key=key children=child /> }
}
