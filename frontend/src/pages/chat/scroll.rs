//! The scrolling column of turns. It follows the end until the reader scrolls up, and again once they are back.

use icondata_lu::LuArrowDown;
use leptos::prelude::*;
use leptos::{ev, html};
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::Closure;
use web_sys::ResizeObserver;

use crate::components::IconButton;

/// How close to the end still counts as there, in pixels.
const NEAR: i32 = 24;

struct Watch {
    observer: ResizeObserver,
    _callback: Closure<dyn Fn()>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

#[component]
pub fn Scroller(
    following: RwSignal<bool>,
    streaming: Signal<bool>,
    children: Children,
) -> impl IntoView {
    let scroller = NodeRef::<html::Div>::new();
    let column = NodeRef::<html::Div>::new();
    let last_top = StoredValue::new(0);
    let away = RwSignal::new(false);
    // The direction is what tells the reader's scrolling from the column's growth.
    let measure = move |follow: bool| {
        let Some(scroller) = scroller.try_get_untracked().flatten() else {
            return;
        };
        let distance =
            || scroller.scroll_height() - scroller.scroll_top() - scroller.client_height();
        let moved = scroller.scroll_top() - last_top.get_value();
        if moved < 0 && distance() > 1 {
            following.set(false);
        } else if moved > 0 && distance() <= NEAR && !following.get_untracked() {
            following.set(true);
        }
        if follow && following.get_untracked() {
            scroller.set_scroll_top(scroller.scroll_height());
        }
        last_top.set_value(scroller.scroll_top());
        away.set(!following.get_untracked() && distance() > NEAR);
    };

    let watch = StoredValue::new_local(None);
    Effect::new(move |_| {
        let callback = Closure::<dyn Fn()>::new(move || measure(true));
        let observer = ResizeObserver::new(callback.as_ref().unchecked_ref()).ok()?;
        [scroller.get()?, column.get()?]
            .iter()
            .for_each(|element| observer.observe(element));
        watch.set_value(Some(Watch {
            observer,
            _callback: callback,
        }));
        Some(())
    });
    Effect::new(move |_| following.get().then(|| measure(true)));

    // Reasoning that someone opens to read must not run away from them.
    let on_click = move |event: ev::MouseEvent| {
        let summary = event_target::<web_sys::Element>(&event).closest(".aside > summary");
        if summary.is_ok_and(|summary| summary.is_some()) && !streaming.get_untracked() {
            following.set(false);
        }
    };
    view! {
        <div class="scroller" node_ref=scroller on:scroll=move |_| measure(false) on:click=on_click>
            <div class="column" node_ref=column>
                {children()}
            </div>
        </div>
        <Show when=move || away.get()>
            <div class="to-end">
                <IconButton icon=LuArrowDown label="Go to the end" press=move |_| following.set(true) />
            </div>
        </Show>
    }
}
