//! The thresholds, and the switches for Waypost's own use of decisions.

use leptos::ev;
use leptos::prelude::*;
use serde_json::{Map, json};
use waypost_api::DecisionSettings;

use crate::api::{self, Baseline, Work};
use crate::components::{Check, FormProblem, Submit, TextField, loaded, typed_number};

/// The fields that show their own problems.
const NUMBER_FIELDS: [&str; 5] = [
    "cheap_threshold",
    "destructive_threshold",
    "search_hits",
    "triage_threshold",
    "dispatch_threshold",
];

#[derive(Clone, Copy)]
struct NumberSetting {
    /// The setting's name in the API.
    name: &'static str,
    typed: RwSignal<String>,
}

#[derive(Clone, Copy)]
struct SwitchSetting {
    name: &'static str,
    is_on: RwSignal<bool>,
}

#[component]
pub fn SettingsCard() -> impl IntoView {
    view! {
        <section class="card">{loaded(api::resource(api::decisions::settings), form)}</section>
    }
}

fn form(saved: Memo<DecisionSettings>) -> impl IntoView {
    let initial = json!(saved.get());
    let number = |name: &'static str| NumberSetting {
        name,
        typed: RwSignal::new(initial[name].to_string()),
    };
    let switch = |name: &'static str| SwitchSetting {
        name,
        is_on: RwSignal::new(initial[name] == true),
    };
    let cheap_threshold = number("cheap_threshold");
    let destructive_threshold = number("destructive_threshold");
    let search_hits = number("search_hits");
    let triage_threshold = number("triage_threshold");
    let dispatch_threshold = number("dispatch_threshold");
    let rerank = switch("rerank_search");
    let triage = switch("triage");
    let dispatch = switch("dispatch");

    let work = Work::default();
    let is_saved = RwSignal::new(false);
    let baseline = Baseline::new(&initial);
    let read_fields = move || {
        let mut fields = Map::new();
        for number in [
            cheap_threshold,
            destructive_threshold,
            search_hits,
            triage_threshold,
            dispatch_threshold,
        ] {
            fields.insert(
                number.name.to_owned(),
                typed_number(number.name, number.typed)?,
            );
        }
        for switch in [rerank, triage, dispatch] {
            fields.insert(switch.name.to_owned(), switch.is_on.get_untracked().into());
        }
        api::Result::Ok(fields)
    };
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let fields = read_fields();
        work.run(async move {
            api::decisions::update_settings(baseline, &fields?).await?;
            is_saved.try_set(true);
            Ok(())
        });
    };

    let check = |switch: SwitchSetting, label: &'static str| {
        view! { <Check on=switch.is_on set=move |on| switch.is_on.set(on)>{label}</Check> }
    };
    let under_check = move |number: NumberSetting, label: &'static str| {
        view! {
            <div class="under-check">
                <TextField label name=number.name value=number.typed work />
            </div>
        }
    };
    let triage_label =
        "Sort messages into simple and complex (triage), in place of the route “classify”";
    view! {
        <form class="fields" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField
                label="Threshold for read-only or cheap actions"
                name=cheap_threshold.name
                value=cheap_threshold.typed
                work
            />
            <TextField
                label="Threshold for destructive or irreversible ones"
                name=destructive_threshold.name
                value=destructive_threshold.typed
                work
            >
                "A gate says “proceed” only if the model is at least this sure that it may."
            </TextField>
            <div>
                <h2>"Waypost's own use"</h2>
                <p class="hint">
                    "If the decision model is unavailable, these features use their fallback, and \
                     the receipt says so."
                </p>
            </div>
            {check(rerank, "Rerank what an agent's search finds")}
            {under_check(search_hits, "Hits to keep")}
            {check(triage, triage_label)}
            {under_check(triage_threshold, "Threshold for “simple”")}
            {check(dispatch, "Choose the agent for Auto when no example matches")}
            {under_check(dispatch_threshold, "Threshold for the agent")}
            <FormProblem work fields=&NUMBER_FIELDS />
            <p class="row">
                <Submit work>"Save"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
    }
}
