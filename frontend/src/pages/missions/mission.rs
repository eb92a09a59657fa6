//! One mission: its controls, its report, its plan as a checklist, and a note to steer it.

use icondata_lu::{
    LuArrowLeft, LuCircle, LuCircleAlert, LuCircleCheck, LuCircleDot, LuPencil, LuTrash2,
};
use leptos::prelude::*;
use serde_json::json;
use waypost_api::{
    Mission, MissionNote, MissionSettings, MissionStatus, PlanPart, SpendWindow, Usd,
};

use super::{approvals, badge, spend_text, timeline};
use crate::api::{self, Work};
use crate::browser::{self, href, path_of};
use crate::components::{
    CopyButton, FormProblem, Icon, IconButton, Markdown, Meter, Question, Submit, TextField, each,
    loaded, set_title,
};

pub fn page(id: String) -> impl IntoView {
    set_title("Mission");
    let read = api::resource(move || api::get::<Mission>(path_of("missions", &id)));
    let content = move |mission: Memo<Mission>| {
        let has_ended = Memo::new(move |_| mission.read().status.has_ended());
        api::every(1, move || {
            _ = (!has_ended.get_untracked()).then(|| read.refetch())
        });
        let report = Memo::new(move |_| mission.get().report);
        let reason = move || {
            let Mission { reason, status, .. } = mission.get();
            let class = if status == MissionStatus::Failed {
                "notice bad"
            } else {
                "notice warn"
            };
            reason
                .filter(|_| status != MissionStatus::Waiting)
                .map(|why| {
                    view! {
                        <div class=class role="status">
                            <Icon icon=LuCircleAlert />
                            <p>{why}</p>
                        </div>
                    }
                })
        };
        view! {
            {header(mission, has_ended)}
            {reason}
            {approvals::waiting(mission)}
            {move || {
                report
                    .get()
                    .map(|report| {
                        view! {
                            <section class="card" aria-label="Report">
                                <header>
                                    <h2>"Report"</h2>
                                    <CopyButton label="Copy the report" text=report.clone() />
                                </header>
                                <Markdown text=report />
                            </section>
                        }
                    })
            }}
            {plan(mission)}
            {notes(mission, has_ended)}
            {approvals::settled(mission)}
            {timeline::card(mission)}
        }
    };
    view! {
        <div class="page mission">
            <a class="back" href=href("/missions")>
                <Icon icon=LuArrowLeft />
                "All missions"
            </a>
            {loaded(read, content)}
        </div>
    }
}

fn header(mission: Memo<Mission>, has_ended: Memo<bool>) -> impl IntoView {
    let (
        Mission {
            id,
            goal,
            created_at,
            ..
        },
        work,
    ) = (mission.get(), Work::default());
    let act = move |action: &'static str| async move {
        api::post::<Mission>(&format!("/missions/{id}/{action}"), &json!({}))
            .await
            .map(drop)
    };
    let is_paused = move || mission.read().status == MissionStatus::Paused;
    let change_budget = move |resumes: bool| {
        let now = mission
            .read_untracked()
            .budget_usd
            .0
            .normalize()
            .to_string();
        let question = Question::new(
            "Change the budget",
            format!("It has spent {}.", spend_text(&mission.read_untracked())),
        )
        .with_field("Dollars", now);
        question.ask(
            if resumes { "Save and resume" } else { "Save" },
            move |typed| async move {
                let budget_usd = Usd::from_typed(&typed)
                    .map_err(|why| api::problem(None, why))?
                    .unwrap_or_default();
                api::patch(&format!("/missions/{id}"), &MissionSettings { budget_usd }).await?;
                if resumes { act("resume").await } else { Ok(()) }
            },
        );
    };
    let toggle = move |_| match (
        is_paused(),
        mission.with(|mission| mission.spend_usd >= mission.budget_usd),
    ) {
        (true, true) => change_budget(true),
        (true, false) => work.run(act("resume")),
        (false, _) => work.run(act("pause")),
    };
    let cancel = move |_| {
        Question::new(
            "End this mission?",
            "It cannot be resumed. What it has written stays written.",
        )
        .ask("End it", move |_| act("cancel"))
    };
    let delete = move |_| {
        Question::new(
            "Delete this mission?",
            "All that it said is erased. Its spend stays in the ledger.",
        )
        .ask("Delete", move |_| async move {
            browser::leave_for("/missions");
            api::delete(&format!("/missions/{id}")).await
        });
    };
    let meter = move || {
        let Mission {
            spend_usd,
            budget_usd,
            unpriced_steps,
            ..
        } = mission.get();
        view! {
            <Meter window=SpendWindow {
                spend_usd,
                unpriced_steps,
                resets_at: created_at,
                limit_usd: Some(budget_usd),
                over: spend_usd >= budget_usd,
            } />
        }
    };
    view! {
        <header>
            <div>
                <h1 dir="auto" tabindex="0">
                    {goal}
                </h1>
                <p class="row wrap muted">
                    {move || badge(mission.read().status)}
                    {move || {
                        format!(
                            "{} · began {}",
                            mission.get().agent.unwrap_or("A deleted agent".to_owned()),
                            browser::day_and_time(created_at),
                        )
                    }}
                </p>
            </div>
            <div class="actions">
                <Show
                    when=move || !has_ended.get()
                    fallback=move || view! { <IconButton icon=LuTrash2 label="Delete this mission" press=delete /> }
                >
                    <button type="button" class="button" class:primary=is_paused on:click=toggle>
                        {move || if is_paused() { "Resume" } else { "Pause" }}
                    </button>
                    <button type="button" class="button" on:click=cancel>
                        "Cancel the mission"
                    </button>
                </Show>
            </div>
        </header>
        <FormProblem work />
        <div class="budget">
            <p class="row">
                {move || spend_text(&mission.read())} <Show when=move || !has_ended.get()>
                    <IconButton icon=LuPencil label="Change the budget" press=move |_| change_budget(false) />
                </Show>
            </p>
            {meter}
        </div>
    }
}

fn plan(mission: Memo<Mission>) -> impl IntoView {
    let next = Memo::new(move |_| {
        mission.with(|mission| {
            mission
                .plan
                .iter()
                .position(|part| !part.done)
                .filter(|_| !mission.status.has_ended())
        })
    });
    let item = move |part: Memo<(usize, PlanPart)>| {
        move || {
            let (
                at,
                PlanPart {
                    title,
                    done,
                    findings,
                    ..
                },
            ) = part.get();
            let (icon, state) = match (done, next.get() == Some(at)) {
                (true, _) => (LuCircleCheck, "done"),
                (false, true) => (LuCircleDot, "current"),
                (false, false) => (LuCircle, "to do"),
            };
            view! {
                <li data-state=state>
                    <span role="img" aria-label=state>
                        <Icon icon />
                    </span>
                    <div>
                        <p dir="auto">{title}</p>
                        {findings
                            .into_iter()
                            .map(|finding| {
                                view! {
                                    <p class="hint" dir="auto">
                                        "To mend: "
                                        {finding}
                                    </p>
                                }
                            })
                            .collect_view()}
                    </div>
                </li>
            }
        }
    };
    let stage = move || {
        let Mission { stage, status, .. } = mission.get();
        stage.map(|stage| {
            view! {
                <p class="hint" class:working=status == MissionStatus::Running role="status">
                    {format!("Now at: {stage}")}
                </p>
            }
        })
    };
    view! {
        <section class="card" aria-label="Plan">
            <header>
                <h2>"Plan"</h2>
                {stage}
            </header>
            <Show
                when=move || !mission.read().plan.is_empty()
                fallback=|| view! { <p class="muted">"It has no plan yet."</p> }
            >
                <ol class="checklist">
                    {each(move || mission.get().plan.into_iter().enumerate().collect(), |(at, _)| *at, item)}
                </ol>
            </Show>
        </section>
    }
}

fn notes(mission: Memo<Mission>, has_ended: Memo<bool>) -> impl IntoView {
    let (id, text, work) = (
        mission.read().id,
        RwSignal::new(String::new()),
        Work::default(),
    );
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let note = MissionNote { text: text.get() };
        work.run(async move {
            api::post::<Mission>(&format!("/missions/{id}/notes"), &note)
                .await
                .map(|_| _ = text.try_set(String::new()))
        });
    };
    view! {
        <Show when=move || !has_ended.get() || !mission.read().notes.is_empty()>
            <section class="card" aria-label="Notes">
                <h2>"Notes"</h2>
                {move || {
                    mission
                        .get()
                        .notes
                        .into_iter()
                        .map(|note| {
                            view! {
                                <p class="note" dir="auto">
                                    {note}
                                </p>
                            }
                        })
                        .collect_view()
                }}
                <Show when=move || !has_ended.get()>
                    <form class="fields" on:submit=submit>
                        <TextField label="Steer it" name="text" value=text work rows=2>
                            "It reads this at its next stage, or when it goes on after a pause or an approval."
                        </TextField>
                        <FormProblem work fields=&["text"] />
                        <p>
                            <Submit work>"Add the note"</Submit>
                        </p>
                    </form>
                </Show>
            </section>
        </Show>
    }
}
