//! The scrolling column of turns. It follows the end until the reader scrolls up, and again once
//! they are back.

use icondata_lu::LuArrowDown;
use leptos::prelude::*;
use leptos::{ev, html};
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::Closure;
use web_sys::ResizeObserver;

use crate::components::IconButton;

/// A position within this many pixels of the end counts as the end.
const END_MARGIN: i32 = 24;

/// Says why the column is measured.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Scroll,
    /// A size has changed, or following was turned on. The view then jumps to the end.
    Layout,
}

/// Keeps an observer's callback alive, and disconnects the observer when it is dropped.
struct ResizeWatcher {
    observer: ResizeObserver,
    _callback: Closure<dyn Fn()>,
}

impl Drop for ResizeWatcher {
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
    let is_away_from_end = RwSignal::new(false);
    // The direction of a movement tells the reader's scrolling apart from the column's growth.
    let measure = move |cause: Cause| {
        let Some(scroller) = scroller.try_get_untracked().flatten() else {
            return;
        };
        let distance =
            || scroller.scroll_height() - scroller.scroll_top() - scroller.client_height();
        let moved = scroller.scroll_top() - last_top.get_value();
        if moved < 0 && distance() > 1 {
            following.set(false);
        } else if moved > 0 && distance() <= END_MARGIN && !following.get_untracked() {
            following.set(true);
        }
        if cause == Cause::Layout && following.get_untracked() {
            scroller.set_scroll_top(scroller.scroll_height());
        }
        last_top.set_value(scroller.scroll_top());
        is_away_from_end.set(!following.get_untracked() && distance() > END_MARGIN);
    };

    let watch = StoredValue::new_local(None);
    Effect::new(move |_| {
        let callback = Closure::<dyn Fn()>::new(move || measure(Cause::Layout));
        let observer = ResizeObserver::new(callback.as_ref().unchecked_ref()).ok()?;
        observer.observe(scroller.get()?.as_ref());
        observer.observe(column.get()?.as_ref());
        watch.set_value(Some(ResizeWatcher {
            observer,
            _callback: callback,
        }));
        Some(())
    });
    Effect::new(move || {
        if following.get() {
            measure(Cause::Layout);
        }
    });

    // Reasoning that someone opens to read must not run away from them.
    let on_click = move |event: ev::MouseEvent| {
        let summary = event_target::<web_sys::Element>(&event).closest(".aside > summary");
        if summary.is_ok_and(|summary| summary.is_some()) && !streaming.get_untracked() {
            following.set(false);
        }
    };
    view! {
        <div
            class="scroller"
            node_ref=scroller
            on:scroll=move |_| measure(Cause::Scroll)
            on:click=on_click
        >
            <div class="column" node_ref=column>
                {children()}
            </div>
        </div>
        <Show when=move || is_away_from_end.get()>
            <div class="to-end">
                <IconButton
                    icon=LuArrowDown
                    label="Go to the end"
                    press=move |_| following.set(true)
                />
            </div>
        </Show>
    }
}
