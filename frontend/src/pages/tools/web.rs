//! The search engine, the private hosts that may be fetched, and the cap on calls.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{SearchEngine, ToolSettings};

use crate::api::{self, Baseline, Work};
use crate::components::{
    FormProblem, KeyField, KeyForm, Segments, Submit, TextField, loaded, typed_count,
};

#[component]
pub fn WebCard() -> impl IntoView {
    view! { <section class="card">{loaded(api::resource(api::tools::settings), form)}</section> }
}

fn form(saved: Memo<ToolSettings>) -> impl IntoView {
    let start = saved.get();
    let baseline = Baseline::new(&start);
    let engine = RwSignal::new(start.search_engine);
    let key = KeyForm::new(start.credential_ref.as_deref(), None);
    let url = RwSignal::new(start.search_url.unwrap_or_default());
    let hosts = RwSignal::new(start.private_hosts.join("\n"));
    let calls = RwSignal::new(start.max_calls.to_string());
    let work = Work::default();
    let is_saved = RwSignal::new(false);
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let saved = saved.get_untracked();
        let search_engine = engine.get_untracked();
        let url = url.get_untracked();
        let hosts = hosts.get_untracked();
        let max_calls = typed_count("max_calls", calls);
        let key = key.into_ref("Brave".to_owned());
        work.run(async move {
            // An address or a key that is not shown belongs to its engine, and must not reach
            // another.
            let kept = if search_engine == saved.search_engine {
                saved
            } else {
                ToolSettings::default()
            };
            let max_calls = max_calls?
                .ok_or_else(|| api::problem(Some("max_calls"), "Give a whole number."))?;
            let hosts = hosts
                .split([',', ' ', '\n'])
                .filter(|host| !host.is_empty());
            let mut settings = ToolSettings {
                max_calls,
                search_engine,
                search_url: kept.search_url,
                credential_ref: kept.credential_ref,
                private_hosts: hosts.map(str::to_owned).collect(),
            };
            match search_engine {
                Some(SearchEngine::Searxng) => settings.search_url = Some(url),
                Some(SearchEngine::Brave) => settings.credential_ref = key.await?,
                None => {}
            }
            api::tools::update_settings(baseline, &settings).await?;
            is_saved.try_set(true);
            Ok(())
        });
    };
    let engines = vec![
        (None, "None"),
        (Some(SearchEngine::Searxng), "SearXNG"),
        (Some(SearchEngine::Brave), "Brave"),
    ];
    let choose = move |chosen| {
        engine.set(chosen);
        is_saved.set(false);
    };
    view! {
        <form class="fields" on:submit=submit on:input=move |_| is_saved.set(false)>
            <div class="field">
                <div class="row">
                    <span class="label">"Web search"</span>
                    <Segments label="Search engine" options=engines value=engine set=choose />
                </div>
                <p class="hint">
                    "The engine sees each query that a model writes. It is tried before it is \
                     saved."
                </p>
            </div>
            <Show when=move || engine.get() == Some(SearchEngine::Searxng)>
                <TextField
                    label="SearXNG's address"
                    name="search_url"
                    value=url
                    work
                    placeholder="http://localhost:8888"
                />
            </Show>
            <Show when=move || engine.get() == Some(SearchEngine::Brave)>
                <KeyField
                    key
                    label="Brave's key"
                    fields=["credential", "credential_ref"]
                    hint=""
                    work
                />
            </Show>
            <TextField
                label="Private hosts that may be fetched"
                name="private_hosts"
                value=hosts
                work
                rows=2
                placeholder="wiki.lan"
            >
                "A page is fetched only if the person typed its address or a search returned it, "
                "and from a private network only if its host is listed here."
            </TextField>
            <TextField label="Tool calls for one message" name="max_calls" value=calls work>
                "After that many, the model must answer with what it has."
            </TextField>
            <FormProblem
                work
                fields=&["search_url", "credential_ref", "private_hosts", "max_calls"]
            />
            <p class="row">
                <Submit work>"Save"</Submit>
                <span class="hint" role="status">
                    {move || is_saved.get().then_some("Saved")}
                </span>
            </p>
        </form>
    }
}
