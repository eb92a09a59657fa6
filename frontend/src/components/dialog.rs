//! A modal dialog, which the browser keeps the focus in. A click beside it does not close it, so typing is not lost.

use icondata_lu::LuX;
use leptos::html;
use leptos::prelude::*;
use send_wrapper::SendWrapper;
use wasm_bindgen::JsCast;

use super::IconButton;
use crate::api::Work;
use crate::browser;

#[component]
pub fn Dialog(
    #[prop(into)] title: Signal<String>,
    close: impl Fn() + Copy + 'static,
    #[prop(optional)] wide: bool,
    children: Children,
) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    let opener = SendWrapper::new(browser::focused());
    Effect::new(move || {
        title.track();
        let Some(dialog) = dialog.get() else { return };
        let _ = dialog.show_modal();
        if let Ok(Some(first)) = dialog.query_selector("form :is(input, textarea, select, button), .presets button") {
            let _ = first.unchecked_into::<web_sys::HtmlElement>().focus();
        }
    });
    on_cleanup(move || request_animation_frame(move || _ = opener.take().map(|opener| opener.focus())));
    view! {
        <dialog node_ref=dialog class:wide=wide aria-label=title on:close=move |_: web_sys::Event| close()>
            <header>
                <h2>{title}</h2>
                <IconButton icon=LuX label="Close" on:click=move |_| close() />
            </header>
            {children()}
        </dialog>
    }
}

/// A form's main button. It stays focusable while the work goes on.
#[component]
pub fn Submit(work: Work, #[prop(optional)] danger: bool, children: Children) -> impl IntoView {
    view! {
        <button class="button" class:primary=!danger class:danger=danger aria-busy=move || work.busy.get().to_string()>
            {children()}
        </button>
    }
}
