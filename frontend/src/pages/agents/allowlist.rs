//! The lists of the tools and skills that an agent has. In the API an empty list means all of them,
//! so the form makes that a choice of its own.

use leptos::prelude::*;

use crate::api::{self, Work};
use crate::components::{Check, FieldProblem, Segments, set_ticked};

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

/// A tool or a skill that can be ticked.
#[derive(Clone, PartialEq)]
pub struct Offer {
    pub name: String,
    pub description: String,
    /// Says what limits its use, such as “missions only”.
    pub badge: Option<String>,
}

pub struct ReachOption {
    pub reach: Reach,
    pub label: &'static str,
    pub hint: &'static str,
}

impl Allowlist {
    pub fn new(field: &'static str, names: Vec<String>, is_on: bool) -> Self {
        let reach = if !is_on {
            Reach::Nothing
        } else if names.is_empty() {
            Reach::Everything
        } else {
            Reach::Chosen
        };
        Self {
            field,
            reach: RwSignal::new(reach),
            names: RwSignal::new(names),
        }
    }

    /// Returns the list as the API takes it.
    pub fn to_names(self) -> api::Result<Vec<String>> {
        let names = self.names.get_untracked();
        match self.reach.get_untracked() {
            Reach::Everything => Ok(Vec::new()),
            Reach::Chosen if names.is_empty() => {
                Err(api::problem(Some(self.field), "Choose at least one."))
            }
            Reach::Chosen | Reach::Nothing => Ok(names),
        }
    }
}

#[component]
pub fn AllowlistField(
    list: Allowlist,
    label: &'static str,
    offers: Vec<Offer>,
    choices: &'static [ReachOption],
    work: Work,
) -> impl IntoView {
    let options = choices
        .iter()
        .map(|choice| (choice.reach, choice.label))
        .collect();
    let meaning = move || {
        choices
            .iter()
            .find(|choice| choice.reach == list.reach.get())
            .map(|choice| choice.hint)
    };
    view! {
        <div class="field" role="group" aria-label=label>
            <div class="row">
                <span class="label">{label}</span>
                <Segments label options value=list.reach set=move |reach| list.reach.set(reach) />
            </div>
            <Show when=move || list.reach.get() == Reach::Chosen>
                {checkbox_list(list.names, offers.clone())}
            </Show>
            <FieldProblem work name=list.field />
            <p class="hint">{meaning}</p>
        </div>
    }
}

/// Shows a checkbox for each offer, and for each name that no offer has.
pub fn checkbox_list(names: RwSignal<Vec<String>>, mut offers: Vec<Offer>) -> impl IntoView {
    for name in names.get_untracked() {
        if offers.iter().all(|offer| offer.name != name) {
            offers.push(Offer {
                name,
                description: String::new(),
                badge: Some("no longer exists".to_owned()),
            });
        }
    }
    let row = move |offer: Offer| {
        let Offer {
            name,
            description,
            badge,
        } = offer;
        let name = StoredValue::new(name);
        let set = move |on| set_ticked(&mut names.write(), name.get_value(), on);
        view! {
            <li>
                <Check on=Signal::derive(move || names.read().contains(&name.read_value())) set>
                    <span class="mono">{name.get_value()}</span>
                    {badge.map(|badge| view! { <span class="badge">{badge}</span> })}
                </Check>
                <p class="hint">{description}</p>
            </li>
        }
    };
    view! { <ul class="models">{offers.into_iter().map(row).collect_view()}</ul> }
}
