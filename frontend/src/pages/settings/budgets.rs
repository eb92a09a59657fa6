//! The limits for the day and the month.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Budgets, Spend, Usd};

use super::typed_usd;
use crate::api::{self, Baseline, Work};
use crate::components::{FormProblem, Submit, TextField, loaded};

#[component]
pub fn BudgetCard() -> impl IntoView {
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Budgets"</h2>
                    <p class="muted">"A banner warns at 80% and when over. No request is ever blocked."</p>
                </div>
            </header>
            {loaded(api::resource(|| api::get("/budgets")), form)}
        </section>
    }
}

fn form(spend: Memo<Spend>) -> impl IntoView {
    let Spend { day, month } = spend.get();
    let baseline = Baseline::new(&Budgets {
        day_usd: day.limit_usd,
        month_usd: month.limit_usd,
    });
    let [day, month] = [day, month].map(|window| RwSignal::new(Usd::as_typed(window.limit_usd)));
    let (work, saved) = (Work::default(), RwSignal::new(false));
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let (day_usd, month_usd) = (typed_usd("day_usd", day), typed_usd("month_usd", month));
        work.run(async move {
            baseline
                .save(
                    "/budgets",
                    &Budgets {
                        day_usd: day_usd?,
                        month_usd: month_usd?,
                    },
                )
                .await?;
            saved.try_set(true);
            Ok(())
        });
    };
    view! {
        <form class="inline" on:submit=submit on:input=move |_| saved.set(false)>
            <TextField label="Dollars a day (UTC)" name="day_usd" value=day work placeholder="No limit" />
            <TextField label="Dollars a month (UTC)" name="month_usd" value=month work placeholder="No limit" />
            <p class="row">
                <Submit work>"Save the budgets"</Submit>
                <span class="hint" role="status">
                    {move || saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
        <FormProblem work fields=&["day_usd", "month_usd"] />
    }
}
