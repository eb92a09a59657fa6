//! The viewer that citations and search hits open. It shows the text that a model reads.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use wasm_bindgen::JsCast;
use waypost_api::{Document, extension, is_markdown, split_front_matter};
use web_sys::{Element, ScrollIntoViewOptions, ScrollLogicalPosition};

use super::folder::Folder;
use crate::api;
use crate::browser::{folder_href, href};
use crate::components::{Markdown, NoteLinks, loaded, set_title};

/// Drawing megabytes at once would freeze the page.
const BYTES_AT_A_TIME: usize = 200_000;

#[component]
pub fn DocumentPage() -> impl IntoView {
    let query = use_query_map();
    let page = move || {
        let given = |name| query.read().get(name);
        let source = given("source").unwrap_or_default();
        let path = given("path");
        let folder = given("folder").unwrap_or_default();
        let at = given("at").and_then(|at| at.parse().ok()).unwrap_or(0);
        untrack(|| match path {
            Some(path) => {
                let note = api::resource(move || api::knowledge::get_document(&source, &path));
                loaded(note, move |note| move || document(note.get(), at)).into_any()
            }
            None => {
                let name = folder
                    .rsplit('/')
                    .next()
                    .filter(|name| !name.is_empty())
                    .unwrap_or(&source);
                view! {
                    {heading(&source, &folder, name)}
                    <Folder source=source.clone() path=folder.clone() />
                }
                .into_any()
            }
        })
    };
    view! { <div class="page">{page}</div> }
}

fn heading(source: &str, path: &str, title: &str) -> impl IntoView + use<> {
    set_title(title);
    let above = path.match_indices('/').map(|(at, _)| {
        (
            path[..at].rsplit('/').next().unwrap_or_default(),
            &path[..at],
        )
    });
    let crumbs = [(source, "")]
        .into_iter()
        .filter(|_| !path.is_empty())
        .chain(above);
    let crumbs = crumbs.map(|(name, folder)| {
        view! {
            " / "
            <a href=folder_href(source, folder)>{name.to_owned()}</a>
        }
    });
    let own_name = path.rsplit('/').next().filter(|name| !name.is_empty());
    view! {
        <header>
            <div>
                <nav class="crumbs hint" aria-label="Folders">
                    <a href=href("/knowledge")>"Knowledge"</a>
                    {crumbs.collect_view()}
                    {own_name.map(|name| format!(" / {name}"))}
                </nav>
                <h1>{title.to_owned()}</h1>
            </div>
        </header>
    }
}

/// Shows a document. `at` is the byte at which the passage that was found begins.
fn document(document: Document, at: usize) -> impl IntoView {
    let Document {
        source,
        path,
        title,
        text,
    } = document;
    let head = heading(&source, &path, &title);
    let at = text.floor_char_boundary(at);
    let start = if at < BYTES_AT_A_TIME / 2 { 0 } else { at };
    let size = text.len();
    let shown = RwSignal::new(start..start + BYTES_AT_A_TIME);
    let passage = letters(
        text[at..]
            .lines()
            .find(|line| letters(line).len() > 8)
            .unwrap_or_default(),
    );
    if at > 0 {
        request_animation_frame(move || {
            _ = scroll_to_passage(&passage.chars().take(24).collect::<String>())
        });
    }
    let is_markdown = is_markdown(&path);
    let is_prose = ["pdf", "docx", "html", "htm", "txt"].contains(&extension(&path).as_str());
    let folder = path
        .rsplit_once('/')
        .map(|(folder, _)| folder.to_owned())
        .unwrap_or_default();
    provide_context(NoteLinks { source, folder });
    let body = move || {
        let part = &text[text.floor_char_boundary(shown.read().start)
            ..text.floor_char_boundary(shown.read().end)];
        if !is_markdown {
            let blocks = part
                .split_inclusive("\n\n")
                .map(|block| view! { <p dir="auto">{block.to_owned()}</p> });
            return view! {
                <div class="plain" class:mono=!is_prose>
                    {blocks.collect_view()}
                </div>
            }
            .into_any();
        }
        let markdown = split_front_matter(part);
        let front = markdown.front_matter;
        let rest = markdown
            .body
            .trim_start()
            .strip_prefix(&format!("# {title}\n"))
            .unwrap_or(markdown.body);
        let front_matter = (!front.is_empty())
            .then(|| view! { <pre class="front-matter">{front.to_owned()}</pre> });
        view! {
            {front_matter}
            <Markdown text=rest.to_owned() />
        }
        .into_any()
    };
    view! {
        {head}
        <Show when=move || shown.read().start != 0>
            <button
                type="button"
                class="button earlier"
                on:click=move |_| shown.set(0..BYTES_AT_A_TIME)
            >
                "Show from the beginning"
            </button>
        </Show>
        <article class="document">{body}</article>
        <Show when=move || { shown.read().end < size }>
            <button
                type="button"
                class="button earlier"
                on:click=move |_| shown.write().end += BYTES_AT_A_TIME
            >
                "Show more"
            </button>
        </Show>
    }
}

/// Marks the first block that holds these letters.
fn scroll_to_passage(wanted: &str) -> Option<()> {
    let blocks = leptos::prelude::document()
        .query_selector_all(".document :is(p, li, h2, h3, tr, pre)")
        .ok()?;
    let mut blocks = (0..blocks.length()).filter_map(|at| blocks.get(at));
    let found =
        blocks.find(|block| letters(&block.text_content().unwrap_or_default()).contains(wanted))?;
    let found = found.unchecked_into::<Element>();
    let options = ScrollIntoViewOptions::new();
    options.set_block(ScrollLogicalPosition::Center);
    found.scroll_into_view_with_scroll_into_view_options(&options);
    found.set_attribute("data-found", "").ok()
}

/// Returns only the letters of a text, which are the same before and after its Markdown is drawn.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic()).collect()
}
