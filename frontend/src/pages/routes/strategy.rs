//! How a route chooses among its entries. Another strategy is previewed on the cards before it is
//! saved.

use leptos::prelude::*;
use serde_json::json;
use waypost_api::Strategy;

use super::editor::Editor;
use crate::components::{FormProblem, Segments};

pub fn strategy_label(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Ordered => "Ordered",
        // “Auto” is already the name of the setting that chooses a chat's agent.
        Strategy::Auto => "Balanced",
        Strategy::Price => "Price",
        Strategy::Latency => "Latency",
    }
}

#[component]
pub fn StrategyBar(editor: Editor) -> impl IntoView {
    let Editor {
        route,
        settings_work: work,
        ..
    } = editor;
    let strategies = [
        Strategy::Ordered,
        Strategy::Auto,
        Strategy::Price,
        Strategy::Latency,
    ];
    let options = strategies
        .map(|strategy| (strategy, strategy_label(strategy)))
        .to_vec();
    let set_retries = move |event| {
        let retries = u8::from(event_target_checked(&event));
        editor.change_settings(json!({ "retries": retries }));
    };
    let saved_label = move || strategy_label(route.read().strategy);
    let save_strategy =
        move |_| editor.change_settings(json!({ "strategy": editor.strategy.get_untracked() }));
    let meaning = move || match editor.strategy.get() {
        Strategy::Ordered => "In the order that you give.",
        Strategy::Auto => "Mostly by price, then by latency and speed.",
        Strategy::Price => "The cheapest that is up.",
        Strategy::Latency => "The quickest to begin its answer.",
    };
    view! {
        <div class="toolbar">
            <Segments
                label="Strategy"
                options
                value=editor.strategy
                set=move |strategy| editor.strategy.set(strategy)
            />
            <span class="hint first">{meaning}</span>
            <label
                class="check hint"
                title="If every model has failed, try again one whose failure looked temporary"
            >
                <input
                    type="checkbox"
                    prop:checked=move || route.read().retries != 0
                    on:change=set_retries
                />
                "Retry if all fail"
            </label>
        </div>
        <Show when=move || editor.strategy.get() != route.read().strategy>
            <div class="notice accent">
                <p>
                    "This is a preview. Requests still follow “" {saved_label} "”."
                </p>
                <button
                    type="button"
                    class="button"
                    on:click=move |_| editor.strategy.set(route.read_untracked().strategy)
                >
                    "Discard"
                </button>
                <button
                    type="button"
                    class="button primary"
                    on:click=save_strategy
                >
                    "Save the strategy"
                </button>
            </div>
        </Show>
        <FormProblem work />
    }
}
