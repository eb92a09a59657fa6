//! The commands, and the agents' names, that the composer offers after a slash.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{AUTO, Choices, Command};

use crate::browser;

#[derive(Clone, Copy)]
pub struct Completion {
    text: RwSignal<String>,
    offers: Memo<Vec<Offer>>,
    /// Each holds for one text, so that typing on begins anew.
    moved: RwSignal<(String, usize)>,
    closed: RwSignal<String>,
}

#[derive(Clone, PartialEq)]
struct Offer {
    /// What the message becomes.
    text: String,
    label: String,
    about: String,
}

impl Completion {
    pub fn new(text: RwSignal<String>, known: Memo<Choices>) -> Self {
        let closed = RwSignal::new(String::new());
        let offers = Memo::new(move |_| match text.read() {
            typed if typed.starts_with('/') && *typed != *closed.read() => {
                offers(&typed.to_lowercase(), &known.read())
            }
            _ => Vec::new(),
        });
        Self {
            text,
            offers,
            moved: RwSignal::default(),
            closed,
        }
    }

    pub fn active_id(self) -> Option<String> {
        (!self.offers.read().is_empty()).then(|| format!("command-{}", self.active()))
    }

    fn active(self) -> usize {
        self.moved
            .with(|(text, at)| if *text == *self.text.read() { *at } else { 0 })
    }

    /// Prevents the default of a key that it has used. Enter only completes, so that no half-typed command is sent.
    pub fn on_key(self, event: &ev::KeyboardEvent) {
        let (offers, at, typed) = untrack(|| (self.offers.get(), self.active(), self.text.get()));
        let Some(offer) = offers.get(at).filter(|_| !event.shift_key()) else {
            return;
        };
        match event.key().as_str() {
            "ArrowDown" => self.moved.set((typed, (at + 1) % offers.len())),
            "ArrowUp" => self
                .moved
                .set((typed, (at + offers.len() - 1) % offers.len())),
            "Tab" | "Enter" if offer.text.to_lowercase() != typed.to_lowercase() => {
                self.text.set(offer.text.clone())
            }
            "Escape" => self.closed.set(typed),
            _ => return,
        }
        event.prevent_default();
    }

    pub fn view(self) -> impl IntoView {
        let option = move |(at, Offer { text, label, about }): (usize, Offer)| {
            let is_active = move || self.active() == at;
            view! {
                <div
                    id=format!("command-{at}")
                    role="option"
                    class:active=is_active
                    aria-selected=move || is_active().to_string()
                    // So that the focus stays in the text.
                    on:mousedown=|event| event.prevent_default()
                    on:click=move |_| self.text.set(text.clone())
                >
                    <strong>{label}</strong>
                    <span class="muted">{about}</span>
                </div>
            }
        };
        view! {
            <Show when=move || !self.offers.read().is_empty()>
                <div id="commands" class="commands" role="listbox" aria-label="Commands">
                    {move || self.offers.get().into_iter().enumerate().map(option).collect_view()}
                </div>
            </Show>
        }
    }
}

fn offers(typed: &str, known: &Choices) -> Vec<Offer> {
    let mut all: Vec<_> = if typed.starts_with("/agent ") {
        let agents = known
            .agents
            .iter()
            .map(|agent| (&*agent.name, &*agent.description));
        let agents = [(AUTO, "Your next message chooses")]
            .into_iter()
            .chain(agents);
        agents
            .map(|(name, about)| Offer {
                text: format!("/agent {name}"),
                label: name.to_owned(),
                about: about.to_owned(),
            })
            .collect()
    } else {
        let offer = |command: &Command| Offer {
            text: command.usage().replace(char::is_uppercase, ""),
            label: command.usage(),
            about: command.about(browser::is_admin()).to_owned(),
        };
        Command::ALL.iter().map(offer).collect()
    };
    all.retain(|offer| offer.text.to_lowercase().starts_with(typed));
    all.sort_by_key(|offer| offer.text.to_lowercase() != typed);
    all.truncate(8);
    all
}
