//! The box that shows whom Auto would give a message to.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Dispatch, TrialMessage};

use crate::api::{self, Work};
use crate::components::{FormProblem, Submit};

#[component]
pub fn Trial() -> impl IntoView {
    let text = RwSignal::new(String::new());
    let chosen = RwSignal::new(None::<Dispatch>);
    let work = Work::default();
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let message = TrialMessage {
            text: text.get_untracked(),
        };
        chosen.set(None);
        work.run(async move {
            let dispatch = api::agents::try_dispatch(&message).await?;
            chosen.try_set(Some(dispatch));
            Ok(())
        });
    };
    let shown = |dispatch: Dispatch| {
        let Dispatch {
            agent,
            method,
            reason,
        } = dispatch;
        view! {
            <strong>{agent}</strong>
            <span class="badge">{method.as_str()}</span>
            <span class="muted">{reason}</span>
        }
    };
    view! {
        <form class="card trial" on:submit=submit>
            <header>
                <div>
                    <h2>"Try a message"</h2>
                    <p class="muted">
                        "See which agent would get a message in a chat that is set to Auto. The \
                         message is not answered."
                    </p>
                </div>
            </header>
            <div class="row">
                <input aria-label="Message to try" dir="auto" autocomplete="off" bind:value=text />
                <Submit work>"Try"</Submit>
            </div>
            <FormProblem work />
            <p class="row wrap" role="status">
                {move || chosen.get().map(shown)}
            </p>
        </form>
    }
}
