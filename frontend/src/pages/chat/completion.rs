//! The commands, and the agents' names, that the composer offers after a slash.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Choices, Role};
use waypost_frontend_logic::completion::{Suggestion, suggest};

use crate::browser;

#[derive(Clone, Copy)]
pub struct Completion {
    text: RwSignal<String>,
    suggestions: Memo<Vec<Suggestion>>,
    selection: RwSignal<Selection>,
    /// The text at which Esc closed the list. Typing on opens it again.
    closed_at: RwSignal<String>,
}

/// The suggestion that the arrow keys chose. It holds only while the message is still `text`.
#[derive(Default)]
struct Selection {
    text: String,
    index: usize,
}

impl Completion {
    pub fn new(text: RwSignal<String>, known: Memo<Choices>) -> Self {
        let closed_at = RwSignal::new(String::new());
        let role = if browser::is_admin() {
            Role::Admin
        } else {
            Role::Member
        };
        let suggestions = Memo::new(move |_| {
            let typed = text.read();
            if *typed == *closed_at.read() {
                return Vec::new();
            }
            suggest(&typed, &known.read().agents, role)
        });
        Self {
            text,
            suggestions,
            selection: RwSignal::default(),
            closed_at,
        }
    }

    pub fn active_id(self) -> Option<String> {
        (!self.suggestions.read().is_empty()).then(|| format!("command-{}", self.active()))
    }

    fn active(self) -> usize {
        let selection = self.selection.read();
        if selection.text == *self.text.read() {
            selection.index
        } else {
            0
        }
    }

    /// Handles a key, and prevents its default if the list has used it. Enter completes a
    /// half-typed command instead of sending it.
    pub fn on_key(self, event: &ev::KeyboardEvent) {
        let suggestions = self.suggestions.get_untracked();
        let active = untrack(|| self.active());
        let Some(suggestion) = suggestions.get(active) else {
            return;
        };
        if event.shift_key() {
            return;
        }

        let text = self.text.get_untracked();
        let count = suggestions.len();
        match event.key().as_str() {
            "ArrowDown" => self.selection.set(Selection {
                text,
                index: (active + 1) % count,
            }),
            "ArrowUp" => self.selection.set(Selection {
                text,
                index: (active + count - 1) % count,
            }),
            "Tab" | "Enter" if !suggestion.is_typed(&text) => {
                self.text.set(suggestion.text.clone())
            }
            "Escape" => self.closed_at.set(text),
            _ => return,
        }
        event.prevent_default();
    }

    pub fn view(self) -> impl IntoView {
        let option = move |(index, suggestion): (usize, Suggestion)| {
            let Suggestion {
                text,
                label,
                description,
            } = suggestion;
            let is_active = move || self.active() == index;
            view! {
                <div
                    id=format!("command-{index}")
                    role="option"
                    class:active=is_active
                    aria-selected=move || is_active().to_string()
                    // This keeps the focus in the text.
                    on:mousedown=|event| event.prevent_default()
                    on:click=move |_| self.text.set(text.clone())
                >
                    <strong>{label}</strong>
                    <span class="muted">{description}</span>
                </div>
            }
        };
        view! {
            <Show when=move || !self.suggestions.read().is_empty()>
                <div id="commands" class="commands" role="listbox" aria-label="Commands">
                    {move || {
                        self.suggestions.get().into_iter().enumerate().map(option).collect_view()
                    }}
                </div>
            </Show>
        }
    }
}
