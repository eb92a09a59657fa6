//! The Knowledge page: a search box over the sources, and the sources themselves.

mod dialog;
mod folder;
mod source;
mod uploads;
mod viewer;

use icondata_lu::{LuLibrary, LuSearch};
use leptos::ev;
use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use waypost_api::{Hit, Listed, Member, Source, SourceStatus, split_front_matter};

use self::dialog::SourceDialog;
pub use self::viewer::DocumentPage;
use super::{AddLink, addressed_dialog};
use crate::api;
use crate::browser::{self, document_href, encode, is_admin};
use crate::components::{Empty, Icon, Page, each, loaded};

const SNIPPET_CHARS: usize = 280;

#[component]
pub fn KnowledgePage() -> impl IntoView {
    let query = use_query_map();
    let asked = Memo::new(move |_| {
        query
            .read()
            .get("q")
            .filter(|words| !words.trim().is_empty())
    });
    let typed = RwSignal::new(String::new());
    Effect::new(move || typed.set(asked.get().unwrap_or_default()));
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        browser::go(&format!(
            "/knowledge?q={}",
            encode(typed.read_untracked().trim())
        ));
    };
    let clear = move |_| {
        if typed.read_untracked().is_empty() && asked.read_untracked().is_some() {
            browser::go("/knowledge");
        }
    };
    let add =
        || is_admin().then(|| view! { <AddLink path="/knowledge?new">"Add a source"</AddLink> });
    view! {
        <Page title="Knowledge" about="The notes and files that agents can search, read and cite." action=add>
            <form class="finder" role="search" on:submit=submit on:input=clear>
                <Icon icon=LuSearch />
                <input
                    type="search"
                    aria-label="Search the sources"
                    placeholder="Search the sources"
                    bind:value=typed
                />
                <button class="button">"Search"</button>
            </form>
            {move || match asked.get() {
                Some(words) => untrack(|| results(words).into_any()),
                None if is_admin() => untrack(|| sources().into_any()),
                None => untrack(|| readable().into_any()),
            }}
        </Page>
    }
}

fn results(words: String) -> impl IntoView {
    let path = format!("/search?limit=20&q={}", encode(&words));
    // Not read again after each write, since a search may cost a request to the embedding model.
    let hits = LocalResource::new(move || {
        let path = path.clone();
        async move { api::list::<Hit>(&path).await }
    });
    loaded(hits, move |hits| {
        match hits.get() {
        none if none.is_empty() => {
            view! { <Empty icon=LuSearch title="Nothing was found" text="Other words may find more." /> }.into_any()
        }
        hits => view! { <ul class="rows card hits">{hits.into_iter().map(|one| hit(one, &words)).collect_view()}</ul> }
            .into_any(),
    }
    })
}

fn hit(
    Hit {
        source,
        path,
        title,
        snippet,
        offset,
        ..
    }: Hit,
    words: &str,
) -> impl IntoView + use<> {
    let bare = |word: &str| {
        word.trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase()
    };
    let starts: Vec<String> = words
        .split_whitespace()
        .map(bare)
        .filter(|word| word.len() > 2)
        .map(|word| word.chars().take(5).collect())
        .collect();
    let is_wanted = |word: &str| starts.iter().any(|start| bare(word).starts_with(start));
    let plain = ["**", "[[", "]]", "`"]
        .iter()
        .fold(split_front_matter(&snippet).1.to_owned(), |text, mark| {
            text.replace(mark, "")
        });
    let all: Vec<_> = plain
        .split_whitespace()
        .filter(|word| !word.chars().all(|c| "#|-".contains(c)))
        .collect();
    let first = all
        .iter()
        .position(|word| is_wanted(word))
        .unwrap_or(0)
        .saturating_sub(12);
    let (mut room, mut shown) = (SNIPPET_CHARS, Vec::new());
    for word in &all[first..] {
        if room == 0 {
            shown.push("…".into_any());
            break;
        }
        let text: String = word.chars().take(room).collect();
        room = room.saturating_sub(text.chars().count() + 1);
        shown.push(if is_wanted(word) {
            view! {
                <mark>{text}</mark>
                " "
            }
            .into_any()
        } else {
            (text + " ").into_any()
        });
    }
    view! {
        <li>
            <div>
                <a href=format!("{}&at={offset}", document_href(&source, &path))>{title}</a>
                <p class="hint">{format!("{source} / {path}")}</p>
                <p dir="auto">{(first > 0).then_some("… ")}{shown}</p>
            </div>
        </li>
    }
}

fn sources() -> impl IntoView {
    let data = api::resource(|| async {
        Ok((api::list("/sources").await?, api::list("/members").await?))
    });
    let is_indexing = move || {
        let read: Option<api::Result<(Vec<Source>, Vec<Member>)>> = data.get_untracked();
        read.and_then(Result::ok).is_some_and(|(all, _)| {
            all.iter()
                .any(|source| source.status == SourceStatus::Indexing)
        })
    };
    api::keep_fresh(move || data.refetch());
    api::every(1, move || _ = is_indexing().then(|| data.refetch()));
    loaded(data, |data: Memo<(Vec<Source>, Vec<Member>)>| {
        let find = move |name: &str| {
            data.get()
                .0
                .into_iter()
                .map(|source| source.settings)
                .find(|source| source.name == name)
        };
        view! {
            {addressed_dialog(find, move |saved| view! { <SourceDialog saved members=data.get().1 /> })}
            <Show when=move || data.read().0.is_empty()>
                <Empty
                    icon=LuLibrary
                    title="No sources yet"
                    text="Point Waypost at a folder of notes, such as an Obsidian vault, or upload files. Agents then answer from them."
                >
                    <AddLink path="/knowledge?new">"Add a source"</AddLink>
                </Empty>
            </Show>
            {each(move || data.get().0, |source| source.settings.name.clone(), source::card)}
        }
    })
}

fn readable() -> impl IntoView {
    loaded(
        api::resource(|| api::list::<Listed>("/documents")),
        |listed| {
            move || {
                match listed.get() {
            none if none.is_empty() => {
                view! { <Empty icon=LuLibrary title="No sources yet" text="An admin can add notes and files for you." /> }
                    .into_any()
            }
            all => view! { <ul class="rows card">{all.into_iter().map(|one| folder::row(one, false)).collect_view()}</ul> }.into_any(),
        }
            }
        },
    )
}
