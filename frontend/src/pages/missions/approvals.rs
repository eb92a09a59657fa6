//! A mission's calls that write: those that wait for a word, and what became of the others.

use leptos::prelude::*;
use waypost_api::{Approval, ApprovalAnswer, ApprovalStatus, Mission};

use crate::api::{self, Work};
use crate::components::{FormProblem, Question, each};

fn those(mission: Memo<Mission>, are_waiting: bool) -> Vec<Approval> {
    mission
        .get()
        .approvals
        .into_iter()
        .filter(|approval| (approval.status == ApprovalStatus::Waiting) == are_waiting)
        .collect()
}

pub fn waiting(mission: Memo<Mission>) -> impl IntoView {
    let card = |approval: Memo<Approval>| {
        let (Approval { id, tool, arguments, why, .. }, work) = (approval.get(), Work::default());
        let answer = move |approve, reason| async move {
            api::put(&format!("/approvals/{id}"), &ApprovalAnswer { approve, reason }).await
        };
        let deny = move |_| {
            Question::new("Deny this call?", "The model is told, and goes on without it.")
                .with_field("A reason, if you like", "")
                .ask("Deny it", move |reason| answer(false, Some(reason)))
        };
        view! {
            <section class="card approval" aria-label=format!("Approval {id}")>
                <header>
                    <div>
                        <h2>"It wants to call " <code>{tool}</code></h2>
                        <p class="muted">{why}</p>
                    </div>
                </header>
                <pre class="arguments" tabindex="0">
                    {arguments}
                </pre>
                <FormProblem work />
                <p class="row wrap">
                    <button type="button" class="button primary" on:click=move |_| work.run(answer(true, None))>
                        "Approve"
                    </button>
                    <button type="button" class="button" on:click=deny>
                        "Deny"
                    </button>
                    <span class="hint">"For this one call, with exactly these arguments."</span>
                </p>
            </section>
        }
    };
    each(move || those(mission, true), |approval| approval.id, card)
}

pub fn settled(mission: Memo<Mission>) -> impl IntoView {
    let row = |approval: Memo<Approval>| {
        let Approval { tool, arguments, why, .. } = approval.get();
        let class = move || match approval.read().status {
            ApprovalStatus::Done => "badge good",
            ApprovalStatus::Failed => "badge bad",
            ApprovalStatus::Unknown => "badge warn",
            _ => "badge",
        };
        view! {
            <li>
                <details>
                    <summary>
                        <code>{tool}</code>
                        " "
                        <span class=class>{move || approval.read().status.as_str()}</span>
                    </summary>
                    <p class="hint">{why}</p>
                    <pre class="arguments" tabindex="0">
                        {arguments}
                    </pre>
                </details>
            </li>
        }
    };
    view! {
        <Show when=move || !those(mission, false).is_empty()>
            <section class="card" aria-label="Writes">
                <h2>"Writes"</h2>
                <ul class="folds">{each(move || those(mission, false), |approval| approval.id, row)}</ul>
            </section>
        </Show>
    }
}
