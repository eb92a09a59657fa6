//! The dialog's list of models: tick those to use, and give their prices.

use icondata_lu::LuRefreshCw;
use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Model, ModelCheck};

use super::model_row::{ModelRow, Row};
use crate::api::{self, Work};
use crate::components::{FieldProblem, Icon};

/// A list that is longer than this gets a filter.
const SHORT_LIST: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct ModelRows {
    rows: RwSignal<Vec<(String, ArcRwSignal<Row>)>>,
    /// An id that is being typed. Saving counts it, whether or not Add was pressed.
    typed_id: RwSignal<String>,
    /// What the last probe found.
    pub checks: RwSignal<Vec<ModelCheck>>,
}

impl ModelRows {
    pub fn new(chosen: &[Model], suggested: &[Model]) -> Self {
        let rows = Self::default();
        for model in chosen {
            rows.add(model.clone(), true);
        }
        for model in suggested {
            rows.add(model.clone(), false);
        }
        rows
    }

    /// Replaces the rows that are not ticked with the provider's own list. If there is only one
    /// model, it is ticked.
    pub fn offer(self, listed: Vec<Model>) {
        let is_listed = |id: &str| listed.iter().any(|model| model.id == id);
        self.rows
            .update(|rows| rows.retain(|(id, row)| row.read_untracked().ticked || is_listed(id)));
        let is_only_model = listed.len() == 1 && self.rows.read_untracked().is_empty();
        for model in listed {
            self.add(model, is_only_model);
        }
    }

    pub fn ticked(self) -> api::Result<Vec<Model>> {
        self.add_typed_id();
        let rows = self
            .rows
            .get_untracked()
            .into_iter()
            .map(|(_, row)| row.get_untracked());
        rows.filter(|row| row.ticked).map(Row::into_model).collect()
    }

    /// Returns the ticked models whose fields are valid, for a view that follows them as they are
    /// typed.
    pub fn ticked_so_far(self) -> Vec<Model> {
        let rows = self.rows.get().into_iter().map(|(_, row)| row.get());
        rows.filter(|row| row.ticked)
            .filter_map(|row| row.into_model().ok())
            .collect()
    }

    fn add_typed_id(self) {
        let id = std::mem::take(&mut *self.typed_id.write())
            .trim()
            .to_owned();
        if !id.is_empty() {
            self.add(Model::named(id), true);
        }
    }

    fn add(self, model: Model, ticked: bool) {
        let known = self
            .rows
            .read_untracked()
            .iter()
            .find(|(id, _)| *id == model.id)
            .map(|(_, row)| row.clone());
        match known {
            Some(row) => row.update(|row| {
                row.ticked |= ticked;
                row.listed = model.listed.map_or(row.listed.clone(), |listed| *listed);
            }),
            None => self
                .rows
                .write()
                .push((model.id.clone(), ArcRwSignal::new(Row::new(model, ticked)))),
        }
    }
}

/// The list of models. Its children are further actions on the list.
#[component]
pub fn ModelList(
    rows: ModelRows,
    work: Work,
    listing: Work,
    list: impl Fn() + 'static,
    children: Children,
) -> impl IntoView {
    let filter = RwSignal::new(String::new());
    let shown = move || {
        let wanted = filter.read().trim().to_lowercase();
        let mut shown = rows.rows.get();
        shown.retain(|(id, _)| id.to_lowercase().contains(&wanted));
        shown
    };
    let on_enter = move |event: ev::KeyboardEvent| {
        if event.key() == "Enter" && !event.is_composing() {
            event.prevent_default();
            rows.add_typed_id();
        }
    };
    let hint = move || {
        if let Some(problem) = listing.problem.get() {
            return format!("The models could not be listed. {}", problem.message);
        }
        let text = if rows.rows.read().is_empty() {
            "List the provider's models, or type the id of one."
        } else {
            "Dollars per million tokens. An empty price follows the catalogue; write 0 for a free \
             model."
        };
        text.to_owned()
    };
    view! {
        <div class="field" role="group" aria-label="Models">
            <div class="row">
                <span class="label">"Models"</span>
                {children()}
                <button
                    type="button"
                    class="button quiet"
                    aria-busy=move || listing.busy.get().to_string()
                    on:click=move |_| list()
                >
                    <Icon icon=LuRefreshCw />
                    "List models"
                </button>
            </div>
            <p class="hint">{hint}</p>
            <Show when=move || { rows.rows.read().len() > SHORT_LIST || !filter.read().is_empty() }>
                <input
                    type="search"
                    aria-label="Filter the models"
                    placeholder="Filter"
                    bind:value=filter
                    on:keydown=on_enter
                />
            </Show>
            <ul class="models">
                <For
                    each=shown
                    key=|(id, _)| id.clone()
                    children=move |(id, row)| {
                        view! { <ModelRow id row=row.into() checks=rows.checks /> }
                    }
                />
            </ul>
            <div class="row">
                <input
                    aria-label="Model id"
                    placeholder="Add a model by its id"
                    spellcheck="false"
                    autocapitalize="none"
                    bind:value=rows.typed_id
                    on:keydown=on_enter
                />
                <button type="button" class="button" on:click=move |_| rows.add_typed_id()>
                    "Add"
                </button>
            </div>
            <FieldProblem work name="models" />
        </div>
    }
}
