//! The dialog that begins a mission now, or adds or changes a schedule.

use leptos::prelude::*;
use waypost_api::{NewMission, Schedule};

use crate::api::{self, Work};
use crate::browser;
use crate::components::{
    Dialog, FieldProblem, FormProblem, Segments, SelectField, Submit, TextField, name_options,
    typed_usd,
};

#[component]
pub fn MissionDialog(
    saved: Option<Schedule>,
    close: impl Fn() + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let start = saved.clone().unwrap_or(Schedule {
        cron: "0 7 * * *".to_owned(),
        time_zone: browser::time_zone(),
        enabled: true,
        ..Schedule::default()
    });
    let budget = start
        .budget_usd
        .map(|budget| budget.0.normalize().to_string())
        .unwrap_or_default();
    let goal = RwSignal::new(start.goal.clone());
    let agent = RwSignal::new(start.agent.clone().unwrap_or_default());
    let budget = RwSignal::new(budget);
    let cron = RwSignal::new(start.cron.clone());
    let zone = RwSignal::new(start.time_zone.clone());
    let is_new = saved.is_none();
    let repeats = RwSignal::new(saved.is_some());
    let work = Work::default();
    let choices = api::resource(api::agents::choices);
    let agents = Memo::new(move |_| {
        let choices = choices.get().and_then(Result::ok).unwrap_or_default();
        name_options(choices.agents.into_iter().map(|agent| agent.name))
    });
    // Until an agent is chosen, the first one is used, which is the default agent.
    let chosen = Signal::derive(move || {
        Some(agent.get())
            .filter(|name| !name.is_empty())
            .or(agents.read().first().map(|agent| agent.value.clone()))
    });
    // Pressing the button again after a lost reply sends the same key, unless something was typed
    // in between.
    let idempotency_key = Memo::new(move |_| {
        for field in [goal, agent, budget, cron, zone] {
            field.track();
        }
        api::new_idempotency_key()
    });
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let typed = typed_usd("budget_usd", budget).map(|budget_usd| Schedule {
            agent: chosen.get(),
            goal: goal.get(),
            budget_usd,
            cron: cron.get(),
            time_zone: zone.get(),
            idempotency_key: is_new.then(|| idempotency_key.get()),
            ..start.clone()
        });
        let saved = saved.clone();
        let repeats = repeats.get();
        work.run(async move {
            let typed = typed?;
            if let Some(saved) = saved {
                api::schedules::update(&saved, &typed).await?;
                close();
            } else if repeats {
                api::schedules::create(&typed).await?;
                close();
            } else {
                start_now(typed).await?;
            }
            Ok(())
        });
    };
    view! {
        <Dialog title=if is_new { "New mission" } else { "Edit the schedule" } close wide=true>
            <form on:submit=submit>
                <div class="body">
                    <TextField
                        label="Goal"
                        name="goal"
                        value=goal
                        work
                        rows=4
                        placeholder="Check every service, and write me a brief on what needs \
                            attention"
                    />
                    <SelectField
                        label="Agent"
                        options=agents
                        value=Signal::derive(move || chosen.get().unwrap_or_default())
                        set=move |name| agent.set(name)
                    >
                        <FieldProblem work name="agent" />
                    </SelectField>
                    <TextField label="Budget, in dollars" name="budget_usd" value=budget work>
                        "Leave this empty to use the agent's budget, or $1 if it has none. "
                        "The mission pauses when it reaches its budget."
                    </TextField>
                    <Show when=move || is_new>
                        <div class="row">
                            <span class="label">"When"</span>
                            <Segments
                                label="When"
                                options=vec![(false, "Now"), (true, "On a schedule")]
                                value=repeats
                                set=move |on| repeats.set(on)
                            />
                        </div>
                    </Show>
                    <Show when=move || repeats.get()>
                        <TextField label="Cron expression" name="cron" value=cron work>
                            "Minute, hour, day, month and weekday. 0 7 * * 1-5 is seven on \
                             weekday mornings."
                        </TextField>
                        <TextField label="Time zone" name="time_zone" value=zone work />
                    </Show>
                    <FormProblem
                        work
                        fields=&["goal", "agent", "budget_usd", "cron", "time_zone"]
                    />
                </div>
                <footer>
                    <button type="button" class="button" on:click=move |_| close()>
                        "Cancel"
                    </button>
                    <Submit work>{move || if repeats.get() { "Save" } else { "Begin" }}</Submit>
                </footer>
            </form>
        </Dialog>
    }
}

/// Starts the mission that the form describes, without its schedule, and opens its page.
async fn start_now(form: Schedule) -> api::Result<()> {
    let new = NewMission {
        agent: form.agent,
        goal: form.goal,
        budget_usd: form.budget_usd,
        idempotency_key: form.idempotency_key,
    };
    let mission = api::missions::start(&new).await?;
    browser::navigate_replacing(&format!("/missions/{}", mission.id));
    Ok(())
}
