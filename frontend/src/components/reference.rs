//! What a run read and cited, as chips that open it.

use icondata_lu::{LuFileText, LuGlobe, LuPaperclip, LuWrench};
use leptos::prelude::*;
use waypost_api::{Reference, ReferenceKind, Run};

use super::Icon;
use crate::browser::document_href;

/// Its verified citations; or else what it read whole, and the search hits that its answer names.
#[component]
pub fn Citations(run: Run) -> impl IntoView {
    let is_named = |read: &Reference| {
        read.id
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .is_some_and(|name| run.answer.contains(name))
    };
    let used = run
        .read
        .iter()
        .filter(|read| read.kind != ReferenceKind::Tool && (!read.is_snippet || is_named(read)));
    let chips: Vec<_> = match run.citations.is_empty() {
        true => used.cloned().map(chip).collect(),
        false => run
            .citations
            .iter()
            .filter_map(|citation| citation.read.clone())
            .map(chip)
            .collect(),
    };
    (!chips.is_empty()).then(|| {
        view! {
            <div class="chips" role="group" aria-label="Sources">
                {chips}
            </div>
        }
    })
}

/// For a receipt.
#[component]
pub fn Readings(run: Run) -> impl IntoView {
    let (snippets, whole): (Vec<_>, Vec<_>) =
        run.read.into_iter().partition(|read| read.is_snippet);
    let memories = run.memories.into_iter().map(|memory| {
        view! {
            <a class="tag" href=crate::browser::href("/memory")>
                {memory.text}
            </a>
        }
        .into_any()
    });
    let chips = |read: Vec<Reference>| read.into_iter().map(chip).collect::<Vec<_>>();
    let groups = [
        ("Read", chips(whole)),
        ("Saw a passage of", chips(snippets)),
        ("Remembered", memories.collect()),
    ];
    let shown = groups.into_iter().filter(|(_, chips)| !chips.is_empty());
    shown
        .map(|(label, chips)| {
            view! {
                <div class="chips">
                    <span class="hint">{label}</span>
                    {chips}
                </div>
            }
        })
        .collect_view()
}

fn chip(
    Reference {
        kind, id, title, ..
    }: Reference,
) -> AnyView {
    let name = if title.is_empty() { id.clone() } else { title };
    let face = |icon| {
        view! {
            <Icon icon />
            <span>{name}</span>
        }
    };
    match (kind, id.split_once('/')) {
        (ReferenceKind::Document, Some((source, path))) => view! {
            <a class="tag" href=document_href(source, path) title=id.clone()>
                {face(LuFileText)}
            </a>
        }
        .into_any(),
        (ReferenceKind::Page, Some(("http:" | "https:", _))) => view! {
            <a class="tag" href=id.clone() title=id.clone() target="_blank" rel="noopener noreferrer">
                {face(LuGlobe)}
            </a>
        }
        .into_any(),
        (ReferenceKind::Attachment, _) => view! { <span class="tag">{face(LuPaperclip)}</span> }.into_any(),
        _ => view! { <span class="tag">{face(LuWrench)}</span> }.into_any(),
    }
}
