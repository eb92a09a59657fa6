//! How long the classifier is waited for, and how much of an endless chat is context.

use leptos::ev;
use leptos::prelude::*;
use serde_json::Map;
use waypost_api::TurnSettings;

use crate::api::{self, Baseline, Work};
use crate::components::{FormProblem, Submit, TextField, loaded, typed_number};

const NAMES: [&str; 4] = [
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
    let typed = [
        awake_seconds,
        classify_seconds,
        endless_turns.into(),
        endless_hours,
    ]
    .map(|now| RwSignal::new(now.to_string()));
    let work = Work::default();
    let is_saved = RwSignal::new(false);
    let baseline = Baseline::new(&saved.get());
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let number = |(name, typed): (&str, _)| Ok((name.to_owned(), typed_number(name, typed)?));
        let fields: api::Result<Map<_, _>> = NAMES.into_iter().zip(typed).map(number).collect();
        work.run(async move {
            api::settings::update(baseline, &fields?).await?;
            is_saved.try_set(true);
            Ok(())
        });
    };
    view! {
        <form class="fields" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField label="Seconds for the classifier to show that it is awake" name=NAMES[0] value=typed[0] work>
                "The classifier is the small model that sorts messages into simple and complex. "
                "If its machine is off, the message goes to the main route after this long."
            </TextField>
            <TextField label="Seconds to classify a message or choose its agent" name=NAMES[1] value=typed[1] work>
                "Allow for a model that has to be loaded first."
            </TextField>
            <TextField label="Turns that an endless chat keeps as context" name=NAMES[2] value=typed[2] work>
                "A chat is endless while its “Recent only” switch is on. A turn is one message with its answer."
            </TextField>
            <TextField label="Hours for which it keeps them" name=NAMES[3] value=typed[3] work />
            <FormProblem work fields=&NAMES />
            <p class="row">
                <Submit work>"Save"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
    }
}
