//! A mission's calls that write: those that wait for approval, and what became of the others.

use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use waypost_api::{Approval, ApprovalAnswer, ApprovalStatus, Mission};

use crate::api::{self, Work};
use crate::components::{FormProblem, Question, each};

/// How long “Approve” is disabled after the waiting calls have changed.
const SETTLE_MS: u32 = 800;

fn waiting_approvals(mission: Memo<Mission>) -> Vec<Approval> {
    let mut approvals = mission.get().approvals;
    approvals.retain(|approval| approval.status == ApprovalStatus::Waiting);
    approvals
}

fn settled_approvals(mission: Memo<Mission>) -> Vec<Approval> {
    let mut approvals = mission.get().approvals;
    approvals.retain(|approval| approval.status != ApprovalStatus::Waiting);
    approvals
}

pub fn waiting(mission: Memo<Mission>) -> impl IntoView {
    // When a call comes or goes, the others move, and a click that was meant for one must not
    // approve another.
    let ids = Memo::new(move |_| {
        waiting_approvals(mission)
            .iter()
            .map(|approval| approval.id)
            .collect::<Vec<_>>()
    });
    let settled_ids = RwSignal::new(ids.get_untracked());
    let settle = move |now: &Vec<i64>, _: Option<&_>, _| {
        let now = now.clone();
        spawn_local(async move {
            TimeoutFuture::new(SETTLE_MS).await;
            settled_ids.try_set(now);
        });
    };
    Effect::watch(move || ids.get(), settle, false);
    let has_just_moved = move || *ids.read() != *settled_ids.read();

    let card = move |approval: Memo<Approval>| {
        let Approval {
            id,
            tool,
            arguments,
            ..
        } = approval.get();
        let work = Work::default();
        let answer = move |approve, reason| {
            api::missions::answer_approval(id, &ApprovalAnswer { approve, reason })
        };
        let deny = move |_| {
            Question::new(
                "Deny this call?",
                "The model is told, and goes on without it.",
            )
            .with_field("A reason, if you like", "")
            .ask("Deny it", move |reason| answer(false, Some(reason)))
        };
        view! {
            <section class="card approval" aria-label=format!("Approval {id}")>
                <header>
                    <div>
                        <h2>"It wants to call " <code>{tool}</code></h2>
                        <p class="muted">{move || approval.get().why}</p>
                    </div>
                </header>
                <pre class="arguments" tabindex="0">
                    {arguments}
                </pre>
                <FormProblem work />
                <p class="row wrap">
                    <button
                        type="button"
                        class="button primary"
                        disabled=has_just_moved
                        on:click=move |_| work.run(answer(true, None))
                    >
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
    each(
        move || waiting_approvals(mission),
        |approval| approval.id,
        card,
    )
}

pub fn settled(mission: Memo<Mission>) -> impl IntoView {
    let row = |approval: Memo<Approval>| {
        let Approval {
            tool,
            arguments,
            why,
            ..
        } = approval.get();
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
        <Show when=move || !settled_approvals(mission).is_empty()>
            <section class="card" aria-label="Writes">
                <h2>"Writes"</h2>
                <ul class="folds">
                    {each(move || settled_approvals(mission), |approval| approval.id, row)}
                </ul>
            </section>
        </Show>
    }
}
