//! The dialog's list of models: tick those to use, and give their prices.

use icondata_lu::LuRefreshCw;
use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Model, ModelKind, Preset, Usd};

use crate::api::{self, Work};
use crate::components::{FieldProblem, Icon, Select};

const PRICES: [&str; 4] = ["Input", "Output", "Cache read", "Cache write"];
/// A list that is longer than this gets a filter.
const SHORT_LIST: usize = 8;

#[derive(Clone)]
struct Row {
    ticked: bool,
    /// Its prices are those in `typed`.
    model: Model,
    typed: [String; 4],
}

#[derive(Clone, Copy)]
pub struct ModelRows {
    rows: RwSignal<Vec<(String, ArcRwSignal<Row>)>>,
    /// An id that is being typed. Saving counts it, whether or not Add was pressed.
    by_hand: RwSignal<String>,
    preset: StoredValue<Preset>,
}

impl ModelRows {
    pub fn new(chosen: &[Model], preset: &Preset) -> Self {
        let rows =
            Self { rows: RwSignal::default(), by_hand: RwSignal::default(), preset: StoredValue::new(preset.clone()) };
        chosen.iter().for_each(|model| rows.add(model.clone(), true));
        preset.models.iter().for_each(|model| rows.add(model.clone(), false));
        rows
    }

    /// Replaces the rows that are not ticked with the provider's own list. A list of one leaves nothing to choose.
    pub fn offer(self, listed: Vec<Model>) {
        let is_listed = |id: &str| listed.iter().any(|model| model.id == id);
        self.rows.update(|rows| rows.retain(|(id, row)| row.read_untracked().ticked || is_listed(id)));
        let only = listed.len() == 1 && self.rows.read_untracked().is_empty();
        listed.into_iter().for_each(|model| self.add(model, only));
    }

    pub fn ticked(self) -> api::Result<Vec<Model>> {
        self.add_by_hand();
        let rows = self.rows.get_untracked().into_iter().map(|(_, row)| row.get_untracked());
        rows.filter(|row| row.ticked).map(Row::into_model).collect()
    }

    fn add_by_hand(self) {
        let id = std::mem::take(&mut *self.by_hand.write()).trim().to_owned();
        if !id.is_empty() {
            self.add(Model::suggested(id, Some(&self.preset.read_value())), true);
        }
    }

    fn add(self, model: Model, ticked: bool) {
        let known = self.rows.read_untracked().iter().find(|(id, _)| *id == model.id).map(|(_, row)| row.clone());
        match known {
            Some(row) => row.update(|row| row.ticked |= ticked),
            None => self.rows.write().push((model.id.clone(), ArcRwSignal::new(Row::new(model, ticked)))),
        }
    }
}

impl Row {
    fn new(mut model: Model, ticked: bool) -> Self {
        let typed =
            prices(&mut model).map(|price| price.map(|price| price.0.normalize().to_string()).unwrap_or_default());
        Self { ticked, model, typed }
    }

    fn into_model(self) -> api::Result<Model> {
        let Self { mut model, typed, .. } = self;
        let id = model.id.clone();
        for ((price, typed), name) in prices(&mut model).into_iter().zip(typed).zip(PRICES) {
            let parsed = (!typed.trim().is_empty()).then(|| typed.parse()).transpose();
            *price = parsed.map_err(|why| api::problem(Some("models"), format!("{name} price of “{id}”: {why}")))?;
        }
        Ok(model)
    }
}

/// In the order of [`PRICES`].
fn prices(model: &mut Model) -> [&mut Option<Usd>; 4] {
    [
        &mut model.input_usd_per_mtok,
        &mut model.output_usd_per_mtok,
        &mut model.cache_read_usd_per_mtok,
        &mut model.cache_write_usd_per_mtok,
    ]
}

#[component]
pub fn ModelList(rows: ModelRows, work: Work, listing: Work, list: impl Fn() + 'static) -> impl IntoView {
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
            rows.add_by_hand();
        }
    };
    let hint = move || match listing.problem.get() {
        Some(problem) => format!("The models could not be listed. {}", problem.message),
        None if rows.rows.read().is_empty() => "List the provider's models, or type the id of one.".to_owned(),
        None => "Prices are dollars per million tokens. Without them answers are unpriced; write 0 for a free model."
            .to_owned(),
    };
    view! {
        <div class="field" role="group" aria-label="Models">
            <div class="row">
                <span class="label">"Models"</span>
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
                    children=|(id, row)| view! { <ModelRow id row=row.into() /> }
                />
            </ul>
            <div class="row">
                <input
                    aria-label="Model id"
                    placeholder="Add a model by its id"
                    spellcheck="false"
                    autocapitalize="none"
                    bind:value=rows.by_hand
                    on:keydown=on_enter
                />
                <button type="button" class="button" on:click=move |_| rows.add_by_hand()>
                    "Add"
                </button>
            </div>
            <FieldProblem work name="models" />
        </div>
    }
}

#[component]
fn ModelRow(id: String, row: RwSignal<Row>) -> impl IntoView {
    let (ticked, kind) = (Memo::new(move |_| row.read().ticked), Memo::new(move |_| row.read().model.kind));
    let id = StoredValue::new(id);
    let price = move |at: usize| {
        view! {
            <label>
                {PRICES[at]}
                <input
                    inputmode="decimal"
                    aria-label=format!("{} price of {}", PRICES[at], id.get_value())
                    placeholder=if at < 2 { "unknown" } else { "as input" }
                    prop:value=move || row.read().typed[at].clone()
                    on:input=move |event| row.write().typed[at] = event_target_value(&event)
                />
            </label>
        }
    };
    let kinds = [ModelKind::Chat, ModelKind::Embedding].map(|kind| (kind.to_string(), kind.to_string())).to_vec();
    view! {
        <li>
            <label class="check">
                <input
                    type="checkbox"
                    prop:checked=ticked
                    on:change=move |event| row.write().ticked = event_target_checked(&event)
                />
                <span>{id.get_value()}</span>
            </label>
            <Show when=move || ticked.get()>
                <div class="prices">
                    <label>
                        "Kind"
                        <Select
                            label=format!("Kind of {}", id.get_value())
                            options=kinds.clone()
                            value=Signal::derive(move || kind.get().to_string())
                            set=move |word| row.write().model.kind = ModelKind::from_word(&word).unwrap_or_default()
                        />
                    </label>
                    {move || {
                        (0..if kind.get() == ModelKind::Chat { PRICES.len() } else { 1 }).map(price).collect_view()
                    }}
                </div>
            </Show>
        </li>
    }
}
