//! The agent dialog. It sends only the fields that were changed in it.

use leptos::ev;
use leptos::prelude::*;
use serde_json::json;
use waypost_api::{Agent, DEFAULT_ROUTE, ModelKind, Route};

use crate::api::{self, Work};
use crate::browser::{self, path_of};
use crate::components::{Dialog, FieldProblem, FormProblem, Select, Submit, TextField};

#[component]
pub fn AgentDialog(saved: Option<Agent>, routes: Vec<Route>) -> impl IntoView {
    let start = |field: fn(&Agent) -> &String, or: &str| {
        RwSignal::new(saved.as_ref().map_or(or, |agent| field(agent)).to_owned())
    };
    let (name, description) = (start(|agent| &agent.name, ""), start(|agent| &agent.description, ""));
    let (overlay, route) = (start(|agent| &agent.prompt_overlay, ""), start(|agent| &agent.route, DEFAULT_ROUTE));
    let title = saved.as_ref().map_or("Add an agent".to_owned(), |agent| format!("Edit {}", agent.name));
    let (work, close) = (Work::default(), || browser::leave_for("/agents"));

    let fields = move || {
        untrack(|| {
            json!({
                "name": name.get(),
                "description": description.get(),
                "prompt_overlay": overlay.get(),
                "route": route.get(),
            })
        })
    };
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let (saved, fields) = (saved.clone(), fields());
        work.run(async move {
            match saved {
                Some(saved) => api::patch(&path_of("agents", &saved.name), &api::changes(&saved, &fields)).await?,
                None => drop(api::post::<Agent>("/agents", &fields).await?),
            }
            close();
            Ok(())
        });
    };
    let offered = routes.into_iter().filter(|offered| {
        let is_idle = offered.system && offered.chain.is_empty() && offered.name != route.get_untracked();
        offered.kind == ModelKind::Chat && !is_idle
    });
    let option = |route: Route| {
        let first = route.chain.first().map_or("empty", |entry| &entry.model);
        (route.name.clone(), format!("{} ({first}{})", route.name, if route.chain.len() > 1 { ", …" } else { "" }))
    };
    let options: Vec<_> = offered.map(option).collect();
    view! {
        <Dialog title close wide=true>
            <form on:submit=submit>
                <div class="body">
                    <TextField label="Name" name="name" value=name work />
                    <TextField label="Description" name="description" value=description work>
                        "What it is good for. The picker in a chat shows this."
                    </TextField>
                    <TextField label="Prompt overlay" name="prompt_overlay" value=overlay work rows=7>
                        "Instructions that the model reads before every chat with this agent."
                    </TextField>
                    <label class="field">
                        <span class="label">"Route"</span>
                        <Select label="Route" options value=route set=move |name| route.set(name) />
                        <FieldProblem work name="route" />
                    </label>
                    <FormProblem work fields=&["name", "description", "prompt_overlay", "route"] />
                </div>
                <footer>
                    <button type="button" class="button" on:click=move |_| close()>
                        "Cancel"
                    </button>
                    <Submit work>"Save"</Submit>
                </footer>
            </form>
        </Dialog>
    }
}
