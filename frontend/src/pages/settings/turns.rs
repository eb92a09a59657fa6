//! How long the classifier is waited for, and how much of an endless chat is context.

use leptos::ev;
use leptos::prelude::*;
use serde_json::Map;
use waypost_api::TurnSettings;

use crate::api::{self, Baseline, Work};
use crate::components::{FormProblem, Submit, TextField, loaded, typed_number};

const FIELDS: [&str; 4] = [
    "awake_seconds",
    "classify_seconds",
    "endless_turns",
    "endless_hours",
];

#[component]
pub fn TurnCard() -> impl IntoView {
    view! { <section class="card">{loaded(api::resource(api::settings::get), form)}</section> }
}

fn form(saved: Memo<TurnSettings>) -> impl IntoView {
    let TurnSettings {
        awake_seconds,
        classify_seconds,
        endless_turns,
        endless_hours,
        ..
    } = saved.get();
    let awake_seconds = RwSignal::new(awake_seconds.to_string());
    let classify_seconds = RwSignal::new(classify_seconds.to_string());
    let endless_turns = RwSignal::new(endless_turns.to_string());
    let endless_hours = RwSignal::new(endless_hours.to_string());
    let work = Work::default();
    let is_saved = RwSignal::new(false);
    let baseline = Baseline::new(&saved.get());
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let typed = [
            awake_seconds,
            classify_seconds,
            endless_turns,
            endless_hours,
        ];
        let number = |(name, typed): (&str, _)| Ok((name.to_owned(), typed_number(name, typed)?));
        let fields: api::Result<Map<_, _>> = FIELDS.into_iter().zip(typed).map(number).collect();
        work.run(async move {
            api::settings::update(baseline, &fields?).await?;
            is_saved.try_set(true);
            Ok(())
        });
    };
    view! {
        <form class="fields" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField
                label="Seconds to reach the classifier's provider"
                name="awake_seconds"
                value=awake_seconds
                work
            >
                "The classifier is the small model that sorts messages into simple and complex. "
                "If its machine is off, the message goes to the main route after this long."
            </TextField>
            <TextField
                label="Seconds to classify a message or choose its agent"
                name="classify_seconds"
                value=classify_seconds
                work
            >
                "Allow for a model that has to be loaded first."
            </TextField>
            <TextField
                label="Turns that an endless chat keeps as context"
                name="endless_turns"
                value=endless_turns
                work
            >
                "A chat is endless while its “Recent only” switch is on. A turn is one message \
                 with its answer."
            </TextField>
            <TextField
                label="Hours after which a turn is left out"
                name="endless_hours"
                value=endless_hours
                work
            />
            <FormProblem work fields=&FIELDS />
            <p class="row">
                <Submit work>"Save"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
    }
}
