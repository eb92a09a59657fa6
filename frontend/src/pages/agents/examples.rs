//! An agent's examples in its dialog: those it has, each of which can be removed, and a box for
//! more.

use icondata_lu::LuX;
use leptos::prelude::*;

use crate::api::Work;
use crate::components::{IconButton, TextField};

#[derive(Clone, Copy)]
pub struct Examples {
    kept: RwSignal<Vec<String>>,
    typed: RwSignal<String>,
}

impl Examples {
    pub fn new(saved: Vec<String>) -> Self {
        Self {
            kept: RwSignal::new(saved),
            typed: RwSignal::default(),
        }
    }

    /// Returns the examples that were kept, and then the new ones that were typed.
    pub fn all(self) -> Vec<String> {
        let mut all = self.kept.get();
        for line in self.typed.read().lines().map(str::trim) {
            if !line.is_empty() && !all.iter().any(|known| known == line) {
                all.push(line.to_owned());
            }
        }
        all
    }

    pub fn view(self, work: Work) -> impl IntoView {
        let row = move |(at, text): (usize, String)| {
            view! {
                <li>
                    <span dir="auto">{text}</span>
                    <IconButton
                        icon=LuX
                        label=format!("Remove example {}", at + 1)
                        press=move |_| self.kept.update(|kept| drop(kept.remove(at)))
                    />
                </li>
            }
        };
        view! {
            <TextField label="New examples" name="examples" value=self.typed work rows=2>
                "Messages that Auto should give to this agent, one on each line. An admin's \
                 “Wrong agent” adds one too."
            </TextField>
            <Show when=move || !self.kept.read().is_empty()>
                <ul class="examples" aria-label="Examples">
                    {move || self.kept.get().into_iter().enumerate().rev().map(row).collect_view()}
                </ul>
            </Show>
        }
    }
}
