//! How long content is kept. A shorter time removes content for good, so it asks first.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::TurnSettings;
use waypost_frontend_logic::retention::removal_warning;

use crate::api::{self, Baseline, Work};
use crate::browser::counted;
use crate::components::{FormProblem, Question, Submit, TextField, loaded, typed_count};

const FIELD: &str = "retention_days";

#[component]
pub fn RetentionCard() -> impl IntoView {
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Retention"</h2>
                    <p class="muted">
                        "Everyone's older messages, attachments, receipts and ended missions are \
                         removed permanently. The totals of spend stay."
                    </p>
                </div>
            </header>
            {loaded(api::resource(api::settings::get), form)}
        </section>
    }
}

fn form(settings: Memo<TurnSettings>) -> impl IntoView {
    let baseline = Baseline::new(&settings.get());
    let saved_days = StoredValue::new(settings.get().retention_days);
    let typed = RwSignal::new(
        saved_days
            .get_value()
            .map(|days| days.to_string())
            .unwrap_or_default(),
    );
    let work = Work::default();
    let is_saved = RwSignal::new(false);

    let save = move |days: Option<u32>| async move {
        api::settings::set_retention(baseline, days).await?;
        saved_days.try_set_value(days);
        is_saved.try_set(true);
        Ok(())
    };
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let days = typed_count::<u32>(FIELD, typed);
        let kept_now = saved_days.get_value().unwrap_or(u32::MAX);
        work.run(async move {
            match days? {
                Some(days) if days < kept_now => {
                    let preview = api::settings::preview_retention(days).await?;
                    let title = format!("Keep content for only {}?", counted(days as usize, "day"));
                    Question::new(title, removal_warning(&preview, counted))
                        .ask("Shorten the retention", move |_| save(Some(days)));
                    Ok(())
                }
                days => save(days).await,
            }
        });
    };
    view! {
        <form class="inline" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField
                label="Days to keep content"
                name=FIELD
                value=typed
                work
                placeholder="Forever"
            />
            <p class="row">
                <Submit work>"Save the retention"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
        <FormProblem work fields=&[FIELD] />
    }
}
