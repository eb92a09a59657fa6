//! Keeps a double click from pressing two buttons.
//!
//! The first click often removes its row or opens a dialog, and then another button is under the
//! pointer: the next approval, the next card, or “Delete”.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use web_sys::Element;

/// Returns a handler for the capture phase of every click.
pub fn guard() -> impl Fn(MouseEvent) + 'static {
    let first_button = StoredValue::new_local(None::<Element>);
    move |event| {
        let button = event_target::<Element>(&event)
            .closest("button")
            .ok()
            .flatten();
        match event.detail() {
            // A click without a count comes from the keyboard or from a script.
            0 => {}
            1 => first_button.set_value(button),
            _ if button.is_some() && *first_button.read_value() != button => {
                event.prevent_default();
                event.stop_propagation();
            }
            _ => {}
        }
    }
}
