//! The schedules, if there are any.

use icondata_lu::{LuPencil, LuTrash2};
use leptos::prelude::*;
use waypost_api::Schedule;

use super::dialog::MissionDialog;
use crate::api::{self, Work};
use crate::browser;
use crate::components::{FormProblem, IconButton, Question, Switch, each, loaded};

#[component]
pub fn ScheduleCard() -> impl IntoView {
    let editing = RwSignal::new(None::<Schedule>);
    let row = move |schedule: Memo<Schedule>| {
        let id = schedule.read().id;
        let work = Work::default();
        let enable = move |enabled| work.run(api::schedules::set_enabled(id, enabled));
        let problem = move || {
            let problem = schedule.get().problem?;
            Some(view! { <p class="problem">"Its last mission did not start. " {problem}</p> })
        };
        let facts = move || {
            let Schedule {
                agent,
                when,
                time_zone,
                next_at,
                ..
            } = schedule.get();
            let next = next_at.map(|at| format!("next {}", browser::day_and_time(at)));
            [
                agent,
                Some(format!("{} ({time_zone})", when.trim_end_matches('.'))),
                next,
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" · ")
        };
        let delete = move |_| {
            Question::new("Delete this schedule?", "The missions that it began stay.")
                .confirm("Delete", move || api::schedules::delete(id))
        };
        view! {
            <li>
                <div>
                    <p class="goal" dir="auto">
                        {move || schedule.get().goal}
                    </p>
                    <p class="hint">{facts}</p>
                    {problem}
                    <FormProblem work />
                </div>
                <div class="actions">
                    <Switch
                        label="The schedule is enabled"
                        on=Signal::derive(move || schedule.read().enabled)
                        set=enable
                    />
                    <IconButton
                        icon=LuPencil
                        label="Edit the schedule"
                        press=move |_| editing.set(Some(schedule.get_untracked()))
                    />
                    <IconButton icon=LuTrash2 label="Delete the schedule" press=delete />
                </div>
            </li>
        }
    };
    let card = move |all: Memo<Vec<Schedule>>| {
        view! {
            <Show when=move || !all.read().is_empty()>
                <section class="card">
                    <h2>"Schedules"</h2>
                    <ul class="rows missions">
                        {each(move || all.get(), |schedule| schedule.id, row)}
                    </ul>
                </section>
            </Show>
        }
    };
    view! {
        {loaded(api::resource(api::schedules::list), card)}
        {move || {
            editing
                .get()
                .map(|saved| view! {
                    <MissionDialog saved=Some(saved) close=move || _ = editing.try_set(None) />
                })
        }}
    }
}
