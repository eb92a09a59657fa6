//! Follows a run's events for as long as the view that asked is there, and resumes after a lost connection.

use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use uuid::Uuid;
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::Closure;
use waypost_api::{Parts, Run};
use web_sys::{EventSource, MessageEvent};

struct Connection {
    source: EventSource,
    _listener: Closure<dyn Fn(MessageEvent)>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.source.close();
    }
}

/// Appends to `output`, whose readers hear of it once a frame however fast the pieces come.
pub fn follow(run: Uuid, output: RwSignal<Parts>, on_end: impl Fn(Run) + Copy + 'static) {
    let connection = StoredValue::new_local(None);
    let (frame_asked, has_ended) = (StoredValue::new(false), StoredValue::new(false));
    let reconnect = Trigger::new();

    let on_event = move |source: &EventSource, event: MessageEvent| {
        let data = event.data().as_string().unwrap_or_default();
        if let ("part", Ok(part)) = (event.type_().as_str(), serde_json::from_str(&data)) {
            output.try_update_untracked(|output| output.push(part));
            if frame_asked.try_update_value(|asked| std::mem::replace(asked, true)) == Some(false) {
                request_animation_frame(move || {
                    frame_asked.try_set_value(false);
                    output.try_update(|_| ());
                });
            }
            return;
        }
        source.close();
        spawn_local(async move {
            match serde_json::from_str::<Run>(&data) {
                Ok(ended) if !output.is_disposed() => {
                    has_ended.set_value(true);
                    output.set(ended.output.clone());
                    on_end(ended);
                }
                _ => {
                    TimeoutFuture::new(super::RETRY_MS).await;
                    // An event stream does not tell why it failed. A plain request does, and shows it.
                    let _ = super::get::<Run>(format!("/runs/{run}")).await;
                    reconnect.notify();
                }
            }
        });
    };

    // A browser has six connections to a server, so a tab that is not seen gives its own up.
    let seen = window_event_listener_untyped("visibilitychange", move |_| reconnect.notify());
    on_cleanup(move || seen.remove());
    Effect::new(move || {
        reconnect.track();
        connection.set_value(None);
        if document().hidden() || has_ended.get_value() {
            return;
        }
        let url = super::url(&format!(
            "/runs/{run}/events?after={}",
            output.read_untracked().size()
        ));
        let Ok(source) = EventSource::new(&url) else {
            return;
        };
        let heard = source.clone();
        let listener = Closure::<dyn Fn(MessageEvent)>::new(move |event| on_event(&heard, event));
        for name in ["part", "end", "error"] {
            let _ =
                source.add_event_listener_with_callback(name, listener.as_ref().unchecked_ref());
        }
        connection.set_value(Some(Connection {
            source,
            _listener: listener,
        }));
    });
}
