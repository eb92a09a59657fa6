//! A run's output: text as Markdown, with reasoning and tool calls folded away.

use icondata_lu::{LuBrain, LuChevronRight, LuWrench};
use leptos::prelude::*;
use waypost_api::{Part, Parts, ToolCall};

use crate::components::{Icon, Markdown};

#[component]
pub fn Output(#[prop(into)] parts: Signal<Parts>, #[prop(into)] running: Signal<bool>) -> impl IntoView {
    // The list only grows, and a part keeps its kind, so its place is its key.
    let count = Memo::new(move |_| parts.read().0.len());
    let part = move |at: usize| {
        let text = Memo::new(move |_| match parts.read().0.get(at) {
            Some(Part::Text { text } | Part::Reasoning { text }) => text.clone(),
            _ => String::new(),
        });
        let first = parts.read_untracked().0.get(at).cloned();
        match first {
            Some(Part::Text { .. }) => view! { <Markdown text /> }.into_any(),
            Some(Part::Reasoning { .. }) => {
                let thinking = Signal::derive(move || running.get() && count.get() == at + 1);
                view! { <Reasoning text thinking /> }.into_any()
            }
            Some(Part::ToolCall(call)) => view! { <Call call parts /> }.into_any(),
            _ => ().into_any(),
        }
    };
    view! { <For each=move || 0..count.get() key=|at| *at children=part /> }
}

#[component]
fn Reasoning(text: Memo<String>, thinking: Signal<bool>) -> impl IntoView {
    view! {
        <details class="aside">
            <summary class:working=thinking>
                <Icon icon=LuBrain />
                {move || if thinking.get() { "Thinking…" } else { "Reasoning" }}
                <Icon icon=LuChevronRight />
            </summary>
            <Markdown text />
        </details>
    }
}

#[component]
fn Call(call: ToolCall, parts: Signal<Parts>) -> impl IntoView {
    let ToolCall { id: called, name, arguments, .. } = call;
    let result = Memo::new(move |_| {
        parts.read().0.iter().find_map(|part| match part {
            Part::ToolResult { id, text } if *id == called => Some(text.clone()),
            _ => None,
        })
    });
    view! {
        <details class="aside">
            <summary>
                <Icon icon=LuWrench />
                {name}
                <Icon icon=LuChevronRight />
            </summary>
            <pre>{arguments}</pre>
            {move || result.get().map(|result| view! { <pre>{result}</pre> })}
        </details>
    }
}
