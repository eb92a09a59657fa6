//! The environment of an MCP server's program. A value that is marked secret is stored as one, and
//! sent as its ref.

use std::collections::BTreeMap;

use icondata_lu::LuX;
use leptos::prelude::*;
use waypost_api::Pasted;

use crate::api::{self, Work};
use crate::components::{Check, FieldProblem, IconButton, store_secret};

#[derive(Clone, Copy)]
pub struct Variables(RwSignal<Vec<Variable>>);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Variable {
    name: ArcRwSignal<String>,
    value: ArcRwSignal<String>,
    is_secret: ArcRwSignal<bool>,
}

impl Variables {
    pub fn new(saved: BTreeMap<String, String>) -> Self {
        let variable = |(name, value)| Variable {
            name: ArcRwSignal::new(name),
            value: ArcRwSignal::new(value),
            ..Variable::default()
        };
        Self(RwSignal::new(saved.into_iter().map(variable).collect()))
    }

    /// Returns the environment to send. Each secret value is stored first, and replaced by its ref.
    pub fn into_env(
        self,
        server: String,
    ) -> impl Future<Output = api::Result<BTreeMap<String, String>>> {
        let variables = self.0.get_untracked();
        async move {
            let mut env = BTreeMap::new();
            for variable in variables {
                let name = variable.name.get_untracked();
                if variable.is_secret.get_untracked() {
                    let secret = Pasted::new(variable.value.get_untracked());
                    let stored = store_secret(&format!("{server} {name}"), None, secret).await;
                    let reference =
                        stored.map_err(|problem| api::problem(Some("env"), problem.message))?;
                    variable.value.set(reference);
                    variable.is_secret.set(false);
                }
                let value = variable.value.get_untracked();
                if !name.trim().is_empty() || !value.is_empty() {
                    env.insert(name, value);
                }
            }
            Ok(env)
        }
    }
}

#[component]
pub fn VariablesField(variables: Variables, work: Work) -> impl IntoView {
    let all = variables.0;
    let row = move |variable: Variable| {
        let name = RwSignal::from(variable.name.clone());
        let value = RwSignal::from(variable.value.clone());
        let is_secret = RwSignal::from(variable.is_secret.clone());
        view! {
            <div class="row variable">
                <input
                    aria-label="Variable"
                    placeholder="NAME"
                    spellcheck="false"
                    autocomplete="off"
                    bind:value=name
                />
                <input
                    aria-label="Value"
                    type=move || if is_secret.get() { "password" } else { "text" }
                    spellcheck="false"
                    autocomplete="off"
                    bind:value=value
                />
                <Check on=is_secret set=move |on| is_secret.set(on)>
                    <span class="hint">"Secret"</span>
                </Check>
                <IconButton
                    icon=LuX
                    label="Remove the variable"
                    press=move |_| all.write().retain(|other| *other != variable)
                />
            </div>
        }
    };
    view! {
        <div class="field" role="group" aria-label="Variables">
            <div class="row">
                <span class="label">"Variables"</span>
                <button
                    type="button"
                    class="link hint"
                    on:click=move |_| all.write().push(Variable::default())
                >
                    "Add a variable"
                </button>
            </div>
            <For each=move || all.get() key=Variable::clone children=row />
            <FieldProblem work name="env" />
            <p class="hint">
                "The program gets these and no others. A secret is stored encrypted, and env:NAME \
                 passes on a variable of the server's."
            </p>
        </div>
    }
}
