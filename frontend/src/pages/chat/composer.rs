//! Where a message is written. Its text is kept, across pages and reloads, until the server has taken it.

use icondata_lu::{LuArrowUp, LuSquare};
use leptos::prelude::*;
use leptos::{ev, html};
use waypost_api::{ChatSettings, MAX_MESSAGE_BYTES};

use super::who::Who;
use crate::api::{self, Work};
use crate::browser;
use crate::components::{FormProblem, Icon};

#[component]
pub fn Composer<Sending: Future<Output = api::Result<()>> + 'static>(
    draft_key: String,
    #[prop(into)] settings: Signal<ChatSettings>,
    choose: impl Fn(ChatSettings) + Copy + Send + Sync + 'static,
    send: impl Fn(String) -> Sending + Copy + Send + Sync + 'static,
    work: Work,
    /// Whether the button stops an answer in place of sending.
    #[prop(optional)]
    stop: Signal<bool>,
    #[prop(optional)] on_stop: Option<Callback<()>>,
) -> impl IntoView {
    let key = StoredValue::new(format!("draft.{draft_key}"));
    let text = RwSignal::new(browser::recall(&key.read_value()).unwrap_or_default());
    Effect::new(move || browser::remember(&key.read_value(), &text.read()));
    let area = NodeRef::<html::Textarea>::new();

    let submit = move || {
        let (sent, key) = (text.get_untracked(), key.get_value());
        if sent.len() > MAX_MESSAGE_BYTES {
            work.problem.set(Some(api::problem(None, "The message is larger than 1 MiB.")));
        } else if !sent.trim().is_empty() {
            let sending = send(sent.clone());
            work.run(async move {
                sending.await?;
                browser::remember(&key, "");
                // What was typed while the request was under way stays.
                text.try_update(|text| *text = text.strip_prefix(&sent).unwrap_or(text).to_owned());
                Ok(())
            });
        }
    };
    let press = move |_| match on_stop.filter(|_| stop.get_untracked()) {
        Some(on_stop) => on_stop.run(()),
        None => submit(),
    };
    let choose = move |chosen| {
        choose(chosen);
        let _ = area.get_untracked().map(|area| area.focus());
    };
    let action = move || if stop.get() { "Stop" } else { "Send" };
    view! {
        <div class="dock">
            <FormProblem work />
            <div class="composer">
                <MessageBox label="Message" text area submit />
                <div class="row">
                    <Who settings choose />
                    <button
                        type="button"
                        class="send"
                        aria-label=action
                        title=action
                        disabled=move || !stop.get() && text.read().trim().is_empty()
                        on:click=press
                    >
                        {move || view! { <Icon icon=if stop.get() { LuSquare } else { LuArrowUp } /> }}
                    </button>
                </div>
            </div>
        </div>
    }
}

/// A text area that takes the focus, grows with its text, and submits on Enter.
#[component]
pub fn MessageBox(
    label: &'static str,
    text: RwSignal<String>,
    #[prop(optional)] area: NodeRef<html::Textarea>,
    submit: impl Fn() + 'static,
) -> impl IntoView {
    /// Safari ends the composition before it reports the key that ended it, and marks that key with this code.
    const INPUT_METHOD_KEY: u32 = 229;
    // On a touch screen the focus would raise a keyboard over what there is to read.
    if window().match_media("(pointer: coarse)").is_ok_and(|touch| touch.is_none_or(|touch| !touch.matches())) {
        area.on_load(|area| drop(area.focus()));
    }
    let on_key = move |event: ev::KeyboardEvent| {
        if event.key() == "Enter" && !event.shift_key() && !event.is_composing() && event.key_code() != INPUT_METHOD_KEY
        {
            event.prevent_default();
            submit();
        }
    };
    // A hidden copy of the text gives the box its height. A screenful of it is enough.
    let copy = move || text.read().chars().take(4000).collect::<String>();
    view! {
        <div class="growing" data-text=copy>
            <textarea
                node_ref=area
                rows="1"
                aria-label=label
                placeholder=label
                bind:value=text
                on:keydown=on_key
            ></textarea>
        </div>
    }
}
