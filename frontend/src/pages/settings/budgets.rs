//! The limits for the day and the month.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Budgets, Spend, Usd};

use crate::api::{self, Baseline, Work};
use crate::components::{FormProblem, Submit, TextField, loaded, typed_usd};

#[component]
pub fn BudgetCard() -> impl IntoView {
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Budgets"</h2>
                    <p class="muted">
                        "A banner warns at 80% and when over. No request is ever blocked."
                    </p>
                </div>
            </header>
            {loaded(api::resource(api::spend::budgets), form)}
        </section>
    }
}

fn form(spend: Memo<Spend>) -> impl IntoView {
    let Spend { day, month } = spend.get();
    let baseline = Baseline::new(&Budgets {
        day_usd: day.limit_usd,
        month_usd: month.limit_usd,
    });
    let day = RwSignal::new(Usd::as_typed(day.limit_usd));
    let month = RwSignal::new(Usd::as_typed(month.limit_usd));
    let work = Work::default();
    let saved = RwSignal::new(false);
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let day_usd = typed_usd("day_usd", day);
        let month_usd = typed_usd("month_usd", month);
        work.run(async move {
            let budgets = Budgets {
                day_usd: day_usd?,
                month_usd: month_usd?,
            };
            api::spend::update_budgets(baseline, &budgets).await?;
            saved.try_set(true);
            Ok(())
        });
    };
    view! {
        <form class="inline" on:submit=submit on:input=move |_| saved.set(false)>
            <TextField
                label="Dollars a day (UTC)"
                name="day_usd"
                value=day
                work
                placeholder="No limit"
            />
            <TextField
                label="Dollars a month (UTC)"
                name="month_usd"
                value=month
                work
                placeholder="No limit"
            />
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
