//! The checks behind the `status` tool, each with what it reads now.

use icondata_lu::LuHeartPulse;
use leptos::prelude::*;
use waypost_api::{Check, CheckKind, Reading};

use crate::api::{self, Work};
use crate::browser;
use crate::components::{
    AddLink, Empty, FormDialog, KeyField, KeyForm, Segments, TextField, addressed_dialog, each,
    edit_and_delete, loaded,
};

fn kind_label(kind: CheckKind) -> &'static str {
    match kind {
        CheckKind::Http => "HTTP",
        CheckKind::Tcp => "TCP",
        CheckKind::Prometheus => "Prometheus",
        CheckKind::Disk => "Disk",
        CheckKind::Memory => "Memory",
    }
}

#[component]
pub fn CheckCard() -> impl IntoView {
    let checks = api::resource(api::checks::list);
    let readings = api::resource(api::checks::take_readings);
    let row = move |check: Memo<Check>| {
        let name = check.get().name;
        let reading = move || {
            readings
                .get()?
                .ok()?
                .into_iter()
                .find(|reading| reading.check == check.read().name)
        };
        let kind = move || kind_label(check.read().kind);
        let status = move || match reading() {
            Some(reading) => reading_view(reading),
            None => view! { <p class="hint working">"Measuring"</p> }.into_any(),
        };
        view! {
            <li>
                <div>
                    <p class="row wrap">
                        <strong>{name.clone()}</strong>
                        <span class="hint">{kind}" "{move || check.get().target}</span>
                    </p>
                    {status}
                </div>
                <div class="actions">
                    {edit_and_delete(
                        "tools/checks",
                        &name,
                        api::checks::delete,
                        || "Agents will no longer see it.".to_owned(),
                    )}
                </div>
            </li>
        }
    };
    let list = move |checks: Memo<Vec<Check>>| {
        let text =
            "Add a service, a disk or a Prometheus query, and agents can say how it is doing.";
        let empty = move || view! { <Empty icon=LuHeartPulse title="No checks yet" text /> };
        let find = move |name: &str| checks.get().into_iter().find(|check| check.name == name);
        view! {
            {addressed_dialog(find, |saved| view! { <CheckDialog saved /> })}
            <Show when=move || !checks.read().is_empty() fallback=empty>
                <ul class="rows">{each(move || checks.get(), |check| check.name.clone(), row)}</ul>
            </Show>
        }
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Checks"</h2>
                    <p class="muted">
                        "The status tool takes all of these, each time that it is called."
                    </p>
                </div>
                <button type="button" class="button" on:click=move |_| readings.refetch()>
                    "Measure again"
                </button>
                <AddLink path="/tools/checks?new">"Add a check"</AddLink>
            </header>
            {loaded(checks, list)}
        </section>
    }
}

fn reading_view(reading: Reading) -> AnyView {
    let Reading {
        ok, text, taken_at, ..
    } = reading;
    view! {
        <p class="reading">
            <span class=if ok { "badge good" } else { "badge bad" }>
                {if ok { "ok" } else { "failed" }}
            </span>
            {format!(" {text} ")}
            <span class="hint">{browser::clock_time(taken_at)}</span>
        </p>
    }
    .into_any()
}

#[component]
fn CheckDialog(saved: Option<Check>) -> impl IntoView {
    let text = |field: fn(&Check) -> &String| {
        RwSignal::new(saved.as_ref().map(field).cloned().unwrap_or_default())
    };
    let name = text(|check| &check.name);
    let target = text(|check| &check.target);
    let query = text(|check| &check.query);
    let kind = RwSignal::new(saved.as_ref().map_or(CheckKind::Http, |check| check.kind));
    let key = KeyForm::new(
        saved
            .as_ref()
            .and_then(|check| check.credential_ref.as_deref()),
        None,
    );
    let title = saved.as_ref().map_or("Add a check".to_owned(), |check| {
        format!("Edit {}", check.name)
    });
    let work = Work::default();
    let reading = RwSignal::new(None);
    let typed = move || {
        let name = name.get();
        let kind = kind.get();
        let target = target.get();
        let query = query.get();
        let key = key.into_ref(name.clone());
        async move {
            api::Result::Ok(Check {
                name,
                kind,
                target,
                query,
                credential_ref: key.await?,
            })
        }
    };
    let save = move || {
        let saved = saved.clone();
        let typed = typed();
        async move {
            let check = typed.await?;
            match saved {
                Some(saved) => api::checks::update(&saved, &check).await,
                None => api::checks::create(&check).await,
            }
        }
    };
    let try_it = move |_| {
        let typed = untrack(typed);
        reading.set(None);
        work.run(async move {
            let taken = api::checks::validate(&typed.await?).await?;
            reading.try_set(Some(taken));
            Ok(())
        });
    };
    let kinds = [
        CheckKind::Http,
        CheckKind::Tcp,
        CheckKind::Prometheus,
        CheckKind::Disk,
        CheckKind::Memory,
    ];
    let kinds = kinds.map(|kind| (kind, kind_label(kind))).to_vec();
    let target_field = move || {
        let (label, placeholder) = match kind.get() {
            CheckKind::Http => ("Address", "https://photos.lan/health"),
            CheckKind::Tcp => ("Host and port", "nas.lan:22"),
            CheckKind::Prometheus => ("Prometheus's address", "http://localhost:9090"),
            CheckKind::Disk => ("A folder on the disk", "/"),
            CheckKind::Memory => return None,
        };
        Some(view! { <TextField label name="target" value=target work placeholder /> })
    };
    view! {
        <FormDialog
            title
            close=|| browser::navigate_replacing("/tools/checks")
            work
            save
            fields=&["name", "target", "query", "credential_ref"]
        >
            <TextField label="Name" name="name" value=name work>
                "The model reads it, so say what is measured, and in which unit."
            </TextField>
            <div class="row wrap">
                <span class="label">"Kind"</span>
                <Segments
                    label="Kind"
                    options=kinds
                    value=kind
                    set=move |chosen| kind.set(chosen)
                />
            </div>
            {target_field}
            <Show when=move || kind.get() == CheckKind::Prometheus>
                <TextField
                    label="Query"
                    name="query"
                    value=query
                    work
                    rows=2
                    placeholder="node_load1"
                />
            </Show>
            <Show when=move || matches!(kind.get(), CheckKind::Http | CheckKind::Prometheus)>
                <KeyField
                    key
                    label="Bearer token"
                    fields=["credential", "credential_ref"]
                    hint="If it asks for one."
                    work
                />
            </Show>
            <div class="row" role="status">
                <button type="button" class="button" on:click=try_it>
                    "Try it"
                </button>
                {move || reading.get().map(reading_view)}
            </div>
        </FormDialog>
    }
}
