//! A run's output: text as Markdown, with reasoning and tool calls folded away.

use icondata_lu::{LuBrain, LuChevronRight, LuInfo, LuWrench};
use leptos::prelude::*;
use serde_json::{Map, Value};
use waypost_api::{Part, Parts, ToolCall};

use crate::components::{Icon, Markdown};

#[component]
pub fn Output(
    #[prop(into)] parts: Signal<Parts>,
    #[prop(into)] running: Signal<bool>,
) -> impl IntoView {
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
            Some(Part::Notice { text }) => view! {
                <div class="notice">
                    <Icon icon=LuInfo />
                    <p>{text}</p>
                </div>
            }
            .into_any(),
            Some(Part::Reasoning { .. }) => {
                let thinking = Signal::derive(move || running.get() && count.get() == at + 1);
                view! { <Reasoning text thinking /> }.into_any()
            }
            Some(Part::ToolCall(call)) => view! { <Call call at parts running /> }.into_any(),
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
fn Call(call: ToolCall, at: usize, parts: Signal<Parts>, running: Signal<bool>) -> impl IntoView {
    let ToolCall {
        name, arguments, ..
    } = call;
    let earlier = parts.read_untracked().0[..at]
        .iter()
        .filter(|part| matches!(part, Part::ToolCall(_)))
        .count();
    let result = Memo::new(move |_| parts.read().tool_results().nth(earlier).cloned());
    let given = serde_json::from_str::<Map<String, Value>>(&arguments).unwrap_or_default();
    let about: String = given
        .values()
        .find_map(Value::as_str)
        .unwrap_or_default()
        .chars()
        .take(120)
        .collect();
    let mark = move || match result.read().as_ref().map(|result| result.failed) {
        Some(true) => Some(view! { <span class="badge bad">"failed"</span> }),
        None if !running.get() => Some(view! { <span class="badge">"not run"</span> }),
        _ => None,
    };
    view! {
        <details class="aside tool-call">
            <summary class:working=move || running.get() && result.read().is_none()>
                <Icon icon=LuWrench />
                <strong>{name}</strong>
                <span>{about}</span>
                {mark}
                <Icon icon=LuChevronRight />
            </summary>
            <pre tabindex="0">{arguments}</pre>
            {move || result.get().map(|result| view! { <pre tabindex="0">{result.text}</pre> })}
        </details>
    }
}
