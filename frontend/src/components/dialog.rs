//! A modal dialog, which the browser keeps the focus in. So that typing is not lost, a click beside
//! it does not close it, and a wide one that has been typed in takes Esc twice.

use icondata_lu::LuX;
use leptos::html;
use leptos::prelude::*;
use send_wrapper::SendWrapper;
use wasm_bindgen::JsCast;

use super::{FormProblem, IconButton};
use crate::api::{self, Work};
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
        if let Ok(Some(first)) =
            dialog.query_selector("form :is(input, textarea, select, button), .presets button")
        {
            let _ = first.unchecked_into::<web_sys::HtmlElement>().focus();
        }
        if let Ok(Some(only)) = dialog.query_selector("dialog:not(.wide) input") {
            only.unchecked_into::<web_sys::HtmlInputElement>().select();
        }
    });
    on_cleanup(move || {
        request_animation_frame(move || {
            if let Some(opener) = opener.take() {
                browser::focus(&opener);
            }
        })
    });
    let has_typing = RwSignal::new(false);
    let has_warned = RwSignal::new(false);
    let on_input = move |event| {
        let target = event_target::<web_sys::Element>(&event);
        if wide && target.matches("input, textarea") == Ok(true) {
            has_typing.set(true);
        }
        has_warned.set(false);
    };
    let on_escape = move |event: leptos::ev::KeyboardEvent| {
        if event.key() == "Escape" && has_typing.get_untracked() && !has_warned.get_untracked() {
            event.prevent_default();
            has_warned.set(true);
        }
    };
    view! {
        <dialog
            node_ref=dialog
            class:wide=wide
            aria-label=title
            on:input=on_input
            on:keydown=on_escape
            on:close=move |_: web_sys::Event| close()
        >
            <header>
                <h2>{title}</h2>
                <span class="hint" role="status">
                    {move || {
                        has_warned.get().then_some("Press Esc again to discard what you typed.")
                    }}
                </span>
                <IconButton icon=LuX label="Close" press=move |_| close() />
            </header>
            {children()}
        </dialog>
    }
}

/// A wide dialog whose fields are saved together. It closes once `save` has succeeded.
#[component]
pub fn FormDialog<Saving: Future<Output = api::Result<()>> + 'static>(
    #[prop(into)] title: String,
    close: impl Fn() + Copy + Send + Sync + 'static,
    work: Work,
    save: impl Fn() -> Saving + Send + 'static,
    /// These fields show their own problems, so the form does not repeat them.
    fields: &'static [&'static str],
    children: Children,
) -> impl IntoView {
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let saving = untrack(&save);
        work.run(async move {
            saving.await?;
            close();
            Ok(())
        });
    };
    view! {
        <Dialog title close wide=true>
            <form on:submit=submit>
                <div class="body">{children()} <FormProblem work fields /></div>
                <footer>
                    <button type="button" class="button" on:click=move |_| close()>
                        "Cancel"
                    </button>
                    <Submit work>"Save"</Submit>
                </footer>
            </form>
        </Dialog>
    }
}

/// A form's main button. It stays focusable while the work goes on.
#[component]
pub fn Submit(work: Work, #[prop(optional)] danger: bool, children: Children) -> impl IntoView {
    view! {
        <button
            class="button"
            class:primary=!danger
            class:danger=danger
            aria-busy=move || work.busy.get().to_string()
        >
            {children()}
        </button>
    }
}
