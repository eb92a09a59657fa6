//! Keys for other programs, and how Prometheus scrapes the spend.

use icondata_lu::{LuPlus, LuTrash2};
use leptos::ev;
use leptos::prelude::*;
use waypost_api::{CreatedKey, Key, NewKey, Scope};

use crate::api::{self, Work};
use crate::browser::{self, href};
use crate::components::{CodeBlock, Dialog, FormProblem, Icon, IconButton, Question, Submit, TextField, each, loaded};

const OFFERED: [(Scope, &str); 3] =
    [(Scope::Metrics, "Scrape /metrics"), (Scope::Chat, "Use your chats and runs"), (Scope::Admin, "Do everything")];

#[component]
pub fn KeyCards() -> impl IntoView {
    let keys = api::resource(|| api::list::<Key>("/keys"));
    let creating = RwSignal::new(None);
    let button = move |scope: Scope, class: &'static str, text: &'static str| {
        view! {
            <button type="button" class=class on:click=move |_| creating.set(Some(scope))>
                <Icon icon=LuPlus />
                {text}
            </button>
        }
    };
    let list = |keys: Memo<Vec<Key>>| {
        view! {
            <Show when=move || !keys.read().is_empty() fallback=|| view! { <p class="hint">"No keys yet."</p> }>
                <ul class="rows">{each(move || keys.get(), |key| key.id, |key| row(key.get()))}</ul>
            </Show>
        }
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Prometheus"</h2>
                    <p class="muted">"Scrape spend, steps, tokens and latency with a key that can do nothing else."</p>
                </div>
                {button(Scope::Metrics, "button primary", "Create a metrics key")}
            </header>
            <CodeBlock language="yaml" code=scrape_configuration("<your metrics key>") />
        </section>
        <section class="card">
            <header>
                <div>
                    <h2>"Keys"</h2>
                    <p class="muted">
                        "A program sends its key as a bearer token. "
                        <a href=href("/api/openapi.json") target="_blank" rel="external">
                            "The API's description"
                        </a>
                    </p>
                </div>
                {button(Scope::Chat, "button", "Create a key")}
            </header>
            {loaded(keys, list)}
        </section>
        {move || creating.get().map(|scope| view! { <KeyDialog scope close=move || creating.set(None) /> })}
    }
}

fn row(Key { id, name, scopes, created_at }: Key) -> impl IntoView {
    let (label, title) = (format!("Revoke {name}"), format!("Revoke {name}?"));
    let revoke = move |_| {
        let question = Question::new(&title, "Programs that use this key are refused from now on.");
        question.ask("Revoke", move |_| async move { api::delete(&format!("/keys/{id}")).await });
    };
    view! {
        <li>
            <p class="row">
                <strong>{name}</strong>
                {scopes.into_iter().map(|scope| view! { <span class="tag">{scope.as_str()}</span> }).collect_view()}
            </p>
            <div class="actions">
                <span class="muted">{browser::day_and_time(created_at)}</span>
                <IconButton icon=LuTrash2 label on:click=revoke />
            </div>
        </li>
    }
}

#[component]
fn KeyDialog(scope: Scope, close: impl Fn() + Copy + Send + Sync + 'static) -> impl IntoView {
    let name = RwSignal::new(if scope == Scope::Metrics { "Prometheus" } else { "" }.to_owned());
    let (scopes, created, work) = (RwSignal::new(vec![scope]), RwSignal::new(None), Work::default());
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let new = NewKey { name: name.get_untracked(), scopes: scopes.get_untracked() };
        work.run(
            async move { api::post("/keys", &new).await.map(|CreatedKey { key, .. }| _ = created.try_set(Some(key))) },
        );
    };
    let check = move |(offered, meaning): (Scope, &'static str)| {
        let tick = move |event| {
            scopes.write().retain(|scope| *scope != offered);
            scopes.write().extend(event_target_checked(&event).then_some(offered));
        };
        view! {
            <label class="check">
                <input type="checkbox" checked=offered == scope on:change=tick />
                {offered.as_str()}
                <span class="muted">{meaning}</span>
            </label>
        }
    };
    let form = move || {
        view! {
            <div class="body">
                <TextField label="Name" name="name" value=name work />
                <div class="field" role="group" aria-label="Scopes">
                    <span class="label">"Scopes"</span>
                    {OFFERED.map(check).into_iter().collect_view()}
                </div>
                <FormProblem work fields=&["name"] />
            </div>
            <footer>
                <button type="button" class="button" on:click=move |_| close()>
                    "Cancel"
                </button>
                <Submit work>"Create"</Submit>
            </footer>
        }
    };
    let shown_once = move |key: String| {
        let scrapes = scopes.read_untracked().contains(&Scope::Metrics);
        view! {
            <div class="body">
                <p class="muted">"Copy it now. Waypost keeps only its hash, and cannot show it again."</p>
                <CodeBlock language="text" code=key.clone() />
                {scrapes
                    .then(|| {
                        view! {
                            <p class="muted">"For prometheus.yml:"</p>
                            <CodeBlock language="yaml" code=scrape_configuration(&key) />
                        }
                    })}
            </div>
            <footer>
                <button type="button" class="button primary" on:click=move |_| close()>
                    "Done"
                </button>
            </footer>
        }
    };
    let title =
        Signal::derive(move || if created.read().is_some() { "Your new key" } else { "Create a key" }.to_owned());
    view! {
        <Dialog title close wide=true>
            <form on:submit=submit>
                {move || created.get().map_or_else(|| form().into_any(), |key| shown_once(key).into_any())}
            </form>
        </Dialog>
    }
}

/// For the address at which this page was opened.
fn scrape_configuration(key: &str) -> String {
    let (scheme, host) = (location().protocol().unwrap_or_default(), location().host().unwrap_or_default());
    let (scheme, path) = (scheme.trim_end_matches(':'), href("/metrics"));
    format!(
        "scrape_configs:
  - job_name: waypost
    scheme: {scheme}
    metrics_path: {path}
    authorization:
      credentials: \"{key}\"
    static_configs:
      - targets: [\"{host}\"]
"
    )
}
