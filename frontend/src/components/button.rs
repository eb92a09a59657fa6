//! Icons, and the small controls that are made of one.

use std::time::Duration;

use icondata_lu::{LuCheck, LuCopy};
use leptos::prelude::*;

use crate::browser;

#[component]
pub fn Icon(icon: icondata_core::Icon) -> impl IntoView {
    view! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true" inner_html=icon.data></svg> }
}

/// A button that shows only an icon. Its handler is the property `press`, because an `on:click`
/// from outside would keep its first closure when the view is built again.
#[component]
pub fn IconButton(
    icon: icondata_core::Icon,
    #[prop(into)] label: String,
    press: impl FnMut(leptos::ev::MouseEvent) + 'static,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    view! {
        <button
            type="button"
            class="icon-button"
            aria-label=label.clone()
            title=label
            disabled=disabled
            on:click=press
        >
            <Icon icon />
        </button>
    }
}

#[component]
pub fn CopyButton(label: &'static str, #[prop(into)] text: Signal<String>) -> impl IntoView {
    let copied = RwSignal::new(false);
    let copy = move |_| {
        copied.set(browser::copy(&text.read_untracked()) == Ok(true));
        set_timeout(
            move || _ = copied.try_set(false),
            Duration::from_millis(1500),
        );
    };
    let icon = move || if copied.get() { LuCheck } else { LuCopy };
    let name = move || if copied.get() { "Copied" } else { label };
    view! {
        <button type="button" class="icon-button" aria-label=name title=name on:click=copy>
            {move || view! { <Icon icon=icon() /> }}
        </button>
    }
}

/// A toggle. It shows `on`, and calls `set` with the opposite when it is pressed.
#[component]
pub fn Switch(
    #[prop(into)] label: String,
    #[prop(into)] on: Signal<bool>,
    set: impl Fn(bool) + 'static,
) -> impl IntoView {
    view! {
        <button
            type="button"
            class="switch"
            role="switch"
            aria-label=label.clone()
            title=label
            aria-checked=move || on.get().to_string()
            on:click=move |_| set(!on.get_untracked())
        ></button>
    }
}

/// A few options side by side, of which one is chosen.
#[component]
pub fn Segments<T: Copy + PartialEq + Send + Sync + 'static>(
    label: &'static str,
    options: Vec<(T, &'static str)>,
    #[prop(into)] value: Signal<T>,
    set: impl Fn(T) + Copy + 'static,
) -> impl IntoView {
    let segment = move |(option, text): (T, &'static str)| {
        let pressed = move || (value.get() == option).to_string();
        view! {
            <button type="button" aria-pressed=pressed on:click=move |_| set(option)>
                {text}
            </button>
        }
    };
    view! {
        <div class="segments" role="group" aria-label=label>
            {options.into_iter().map(segment).collect_view()}
        </div>
    }
}
