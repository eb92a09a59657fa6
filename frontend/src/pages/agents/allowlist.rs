//! Which tools or skills an agent has. On the wire an empty list means all, so here that is a choice of its own.

use leptos::prelude::*;

use crate::api::{self, Work};
use crate::components::{Check, FieldProblem, Segments};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Everything,
    Chosen,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Allowlist {
    field: &'static str,
    pub reach: RwSignal<Reach>,
    names: RwSignal<Vec<String>>,
}

/// A name, what it does, and what it lacks.
pub type Offer = (String, String, Option<String>);

impl Allowlist {
    pub fn new(field: &'static str, names: Vec<String>, is_on: bool) -> Self {
        let reach = match (is_on, names.is_empty()) {
            (false, _) => Reach::Nothing,
            (true, true) => Reach::Everything,
            (true, false) => Reach::Chosen,
        };
        Self {
            field,
            reach: RwSignal::new(reach),
            names: RwSignal::new(names),
        }
    }

    pub fn sent(self) -> api::Result<Vec<String>> {
        match (self.reach.get_untracked(), self.names.get_untracked()) {
            (Reach::Everything, _) => Ok(Vec::new()),
            (Reach::Chosen, none) if none.is_empty() => {
                Err(api::problem(Some(self.field), "Choose at least one."))
            }
            (_, names) => Ok(names),
        }
    }
}

#[component]
pub fn AllowlistField(
    list: Allowlist,
    label: &'static str,
    offers: Vec<Offer>,
    /// What each choice is called, and what it means.
    choices: &'static [(Reach, &'static str, &'static str)],
    work: Work,
) -> impl IntoView {
    let options = choices
        .iter()
        .map(|(reach, name, _)| (*reach, *name))
        .collect();
    let meaning = move || {
        choices
            .iter()
            .find(|(reach, ..)| *reach == list.reach.get())
            .map(|(.., meaning)| *meaning)
    };
    view! {
        <div class="field" role="group" aria-label=label>
            <div class="row">
                <span class="label">{label}</span>
                <Segments label options value=list.reach set=move |reach| list.reach.set(reach) />
            </div>
            <Show when=move || list.reach.get() == Reach::Chosen>{ticks(list.names, offers.clone())}</Show>
            <FieldProblem work name=list.field />
            <p class="hint">{meaning}</p>
        </div>
    }
}

/// A box for each offer, and for each name that no offer has.
pub fn ticks(names: RwSignal<Vec<String>>, mut offers: Vec<Offer>) -> impl IntoView {
    let gone = names
        .get_untracked()
        .into_iter()
        .filter(|name| offers.iter().all(|(offered, ..)| offered != name));
    let gone: Vec<_> = gone
        .map(|name| (name, String::new(), Some("no longer exists".to_owned())))
        .collect();
    offers.extend(gone);
    let row = move |(name, description, lack): Offer| {
        let name = StoredValue::new(name);
        let set = move |on: bool| {
            names.write().retain(|other| *other != *name.read_value());
            names.write().extend(on.then(|| name.get_value()));
        };
        view! {
            <li>
                <Check on=Signal::derive(move || names.read().contains(&name.read_value())) set>
                    <span class="mono">{name.get_value()}</span>
                    {lack.map(|lack| view! { <span class="badge">{lack}</span> })}
                </Check>
                <p class="hint">{description}</p>
            </li>
        }
    };
    view! { <ul class="models">{offers.into_iter().map(row).collect_view()}</ul> }
}
