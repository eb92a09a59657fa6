//! The thresholds, and the switches for Waypost's own use of decisions.

use leptos::ev;
use leptos::prelude::*;
use serde_json::{Map, json};
use waypost_api::DecisionSettings;

use crate::api::{self, Baseline, Work};
use crate::components::{Check, FormProblem, Submit, TextField, loaded, typed_number};

const NUMBERS: [&str; 5] = [
    "cheap_threshold",
    "destructive_threshold",
    "search_hits",
    "triage_threshold",
    "dispatch_threshold",
];
const SWITCHES: [&str; 3] = ["rerank_search", "triage", "dispatch"];

#[component]
pub fn SettingsCard() -> impl IntoView {
    view! { <section class="card">{loaded(api::resource(api::decisions::settings), form)}</section> }
}

fn form(saved: Memo<DecisionSettings>) -> impl IntoView {
    let start = json!(saved.get());
    let numbers = NUMBERS.map(|name| RwSignal::new(start[name].to_string()));
    let switches = SWITCHES.map(|name| RwSignal::new(start[name] == true));
    let work = Work::default();
    let is_saved = RwSignal::new(false);
    let baseline = Baseline::new(&start);
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let numbers = NUMBERS
            .into_iter()
            .zip(numbers)
            .map(|(name, typed)| Ok((name.to_owned(), typed_number(name, typed)?)));
        let switches = SWITCHES
            .into_iter()
            .zip(switches)
            .map(|(name, on)| Ok((name.to_owned(), on.get_untracked().into())));
        let fields: api::Result<Map<_, _>> = numbers.chain(switches).collect();
        work.run(async move {
            api::decisions::update_settings(baseline, &fields?).await?;
            is_saved.try_set(true);
            Ok(())
        });
    };
    let own_use = move |at: usize, what: &'static str, label: &'static str| {
        view! {
            <Check on=switches[at] set=move |on| switches[at].set(on)>
                {what}
            </Check>
            <div class="under-check">
                <TextField label name=NUMBERS[at + 2] value=numbers[at + 2] work />
            </div>
        }
    };
    view! {
        <form class="fields" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField label="Threshold for read-only or cheap actions" name=NUMBERS[0] value=numbers[0] work />
            <TextField label="Threshold for destructive or irreversible ones" name=NUMBERS[1] value=numbers[1] work>
                "A gate proceeds only if its go-ahead answer has at least this probability."
            </TextField>
            <div>
                <h2>"Waypost's own use"</h2>
                <p class="hint">"While the model is unavailable, each takes its safe path, and the receipt says so."</p>
            </div>
            {own_use(0, "Rerank what an agent's search finds", "Hits to keep")}
            {own_use(1, "Sort messages into simple and complex (triage), in place of the route “classify”", "Threshold for “simple”")}
            {own_use(2, "Choose the agent for Auto, where examples do not", "Threshold for the agent")}
            <FormProblem work fields=&NUMBERS />
            <p class="row">
                <Submit work>"Save"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
    }
}
