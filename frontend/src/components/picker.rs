//! A searchable list of choices behind a button, for the mouse, touch and the keyboard.

use icondata_lu::LuCheck;
use leptos::prelude::*;
use leptos::{ev, html};
use wasm_bindgen::JsCast;
use waypost_frontend_logic::text::matches_query;
use web_sys::{ScrollIntoViewOptions, ScrollLogicalPosition};

use super::Icon;
use crate::browser;

#[derive(Clone, PartialEq)]
pub struct Choice<T> {
    pub value: T,
    pub group: String,
    pub label: String,
    pub detail: String,
    pub chosen: bool,
}

/// A button that opens a list of choices. Its children are what the button shows.
#[component]
pub fn Picker<T: Clone + PartialEq + Send + Sync + 'static>(
    label: &'static str,
    choices: Signal<Vec<Choice<T>>>,
    pick: impl Fn(T) + Copy + Send + Sync + 'static,
    children: Children,
) -> impl IntoView {
    let open = RwSignal::new(false);
    let container = NodeRef::<html::Div>::new();
    let button = NodeRef::<html::Button>::new();
    let close = move |picked: Option<T>| {
        open.set(false);
        if let Some(button) = button.get_untracked() {
            browser::focus(&button);
        }
        if let Some(value) = picked {
            pick(value);
        }
    };
    let toggle = move |_| {
        if open.get_untracked() {
            close(None);
        } else {
            open.set(true);
        }
    };
    let leave = move |event: ev::FocusEvent| {
        let next = event
            .related_target()
            .and_then(|target| target.dyn_into::<web_sys::Node>().ok());
        if container
            .try_get_untracked()
            .flatten()
            .is_some_and(|container| !container.contains(next.as_ref()))
        {
            open.set(false);
        }
    };
    view! {
        <div class="picker" node_ref=container on:focusout=leave>
            <button
                type="button"
                node_ref=button
                title=label
                aria-haspopup="listbox"
                aria-expanded=move || open.get().to_string()
                // Safari gives a button no focus, so the list would close on the press and open
                // again on the click.
                on:mousedown=|event| event.prevent_default()
                on:click=toggle
            >
                {children()}
            </button>
            <Show when=move || open.get()>
                <List label choices close />
            </Show>
        </div>
    }
}

#[component]
fn List<T: Clone + PartialEq + Send + Sync + 'static>(
    label: &'static str,
    choices: Signal<Vec<Choice<T>>>,
    close: impl Fn(Option<T>) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let query = RwSignal::new(String::new());
    let active = RwSignal::new(
        choices
            .read_untracked()
            .iter()
            .position(|choice| choice.chosen)
            .unwrap_or(0),
    );
    let found = Memo::new(move |_| {
        let mut found = choices.get();
        found.retain(|choice| {
            let text = format!("{} {} {}", choice.group, choice.label, choice.detail);
            matches_query(&text, &query.read())
        });
        found
    });
    let search = NodeRef::<html::Input>::new();
    search.on_load(|search| drop(search.focus()));
    let move_active = move |by: usize| {
        active.update(|active| *active = (*active + by) % found.read_untracked().len().max(1));
        let options = ScrollIntoViewOptions::new();
        options.set_block(ScrollLogicalPosition::Nearest);
        if let Some(option) =
            document().get_element_by_id(&format!("choice-{}", active.get_untracked()))
        {
            option.scroll_into_view_with_scroll_into_view_options(&options);
        }
    };
    let on_key = move |event: ev::KeyboardEvent| {
        let count = found.read_untracked().len();
        let active_choice = found.read_untracked().get(active.get_untracked()).cloned();
        match event.key().as_str() {
            _ if event.is_composing() => return,
            "ArrowDown" => move_active(1),
            "ArrowUp" => move_active(count.saturating_sub(1)),
            "Enter" => {
                if let Some(choice) = active_choice {
                    close(Some(choice.value));
                }
            }
            "Escape" => close(None),
            _ => return,
        }
        event.prevent_default();
        event.stop_propagation();
    };
    let active_id = move || (!found.read().is_empty()).then(|| format!("choice-{}", active.get()));
    let options = move || {
        let mut group = None;
        let option = |(index, choice): (usize, Choice<T>)| {
            let starts_group = group.as_ref() != Some(&choice.group);
            group = Some(choice.group.clone());
            let heading = starts_group.then(|| {
                view! { <div class="group" role="presentation">{choice.group}</div> }
            });
            view! {
                {heading}
                <div
                    id=format!("choice-{index}")
                    role="option"
                    aria-selected=choice.chosen.to_string()
                    class:active=move || active.get() == index
                    on:mousemove=move |_| active.set(index)
                    on:click=move |_| close(Some(choice.value.clone()))
                >
                    <div>
                        <strong>{choice.label}</strong>
                        <span class="muted">{choice.detail}</span>
                    </div>
                    {choice.chosen.then(|| view! { <Icon icon=LuCheck /> })}
                </div>
            }
        };
        found
            .get()
            .into_iter()
            .enumerate()
            .map(option)
            .collect_view()
    };
    view! {
        <div class="popover" tabindex="-1">
            <input
                node_ref=search
                role="combobox"
                aria-label=label
                aria-expanded="true"
                aria-controls="choices"
                aria-activedescendant=active_id
                placeholder="Search"
                autocomplete="off"
                on:input=move |event| {
                    query.set(event_target_value(&event));
                    active.set(0);
                }
                on:keydown=on_key
            />
            <div id="choices" role="listbox" aria-label=label aria-multiselectable="true">
                {options}
            </div>
            <Show when=move || found.read().is_empty()>
                <p class="hint">"Nothing to choose."</p>
            </Show>
        </div>
    }
}
