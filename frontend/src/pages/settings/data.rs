//! The configuration as a file, and how long content is kept.

use leptos::ev;
use leptos::prelude::*;
use serde_json::{Value, json};
use waypost_api::{Difference, Page, TurnSettings};

use super::audit::difference;
use crate::api::{self, Work};
use crate::components::{FileButton, FormProblem, Submit, Takes, TextField, loaded};
use crate::pages::typed_number;

#[component]
pub fn FileCard() -> impl IntoView {
    let (work, outcome) = (Work::default(), RwSignal::new(""));
    let (file, differences) = (StoredValue::new_local(None::<web_sys::File>), RwSignal::new(Vec::new()));
    let send = move |dry_run: bool| {
        let Some(chosen) = file.get_value() else { return };
        differences.set(Vec::new());
        outcome.set("");
        work.run(async move {
            let found: Page<Difference> = api::import(&format!("/configuration?dry_run={dry_run}"), chosen).await?;
            outcome.try_set(match (dry_run, found.items.is_empty()) {
                (_, true) => "Nothing differs.",
                (true, false) => "Nothing is changed yet. Applying the file would do this:",
                (false, false) => "Applied.",
            });
            differences.try_set(if dry_run { found.items } else { Vec::new() });
            Ok(())
        });
    };
    let choose = move |mut files: Vec<web_sys::File>| {
        file.set_value(files.pop());
        send(true);
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Configuration as a file"</h2>
                    <p class="muted">"Providers, routes, agents, skills and budgets as TOML, with no secret values."</p>
                </div>
            </header>
            <p class="row">
                <a class="button" href=api::url("/configuration") download="">
                    "Export"
                </a>
                <FileButton label="Compare with a file" chosen=choose takes=Takes::One accept=".toml" busy=work.busy>
                    "Compare with a file"
                </FileButton>
            </p>
            <p role="status">{outcome}</p>
            <Show when=move || !differences.read().is_empty()>
                <ul class="rows audit">
                    {move || differences.get().into_iter().map(|one| difference("The file".to_owned(), one, String::new())).collect_view()}
                </ul>
                <p class="row">
                    <button type="button" class="button primary" on:click=move |_| send(false)>
                        "Apply"
                    </button>
                </p>
            </Show>
            <FormProblem work />
        </section>
    }
}

#[component]
pub fn RetentionCard() -> impl IntoView {
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Retention"</h2>
                    <p class="muted">
                        "Everyone's older messages, attachments, receipts and ended missions are removed for good, \
                         as soon as you save. The totals of spend stay."
                    </p>
                </div>
            </header>
            {loaded(api::resource(|| api::get("/settings")), retention)}
        </section>
    }
}

fn retention(saved: Memo<TurnSettings>) -> impl IntoView {
    const NAME: &str = "retention_days";
    let days = RwSignal::new(saved.get().retention_days.map(|days| days.to_string()).unwrap_or_default());
    let (work, is_saved) = (Work::default(), RwSignal::new(false));
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let typed = if days.read_untracked().trim().is_empty() { Ok(Value::Null) } else { typed_number(NAME, days) };
        work.run(
            async move { api::patch("/settings", &json!({NAME: typed?})).await.map(|()| _ = is_saved.try_set(true)) },
        );
    };
    view! {
        <form class="inline" on:submit=submit on:input=move |_| is_saved.set(false)>
            <TextField label="Days to keep content" name=NAME value=days work placeholder="For good" />
            <p class="row">
                <Submit work>"Save the retention"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
        <FormProblem work fields=&[NAME] />
    }
}
