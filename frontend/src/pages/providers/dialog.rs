//! The provider dialog: a preset, then only the fields that it needs. Saving probes first.

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use waypost_api::{Model, Page, Preset, Provider, Validation, trim_base_url};

use super::key::{KeyField, KeyForm};
use super::models::{ModelList, ModelRows};
use crate::api::{self, Work};
use crate::browser::{self, path_of};
use crate::components::{Dialog, FormProblem, Submit, TextField};

fn close() {
    browser::leave_for("/providers");
}

#[component]
pub fn ProviderDialog(saved: Option<Provider>, presets: Vec<Preset>) -> impl IntoView {
    let of_saved = saved.as_ref().map(|saved| {
        let named = presets.iter().find(|preset| saved.preset.as_ref() == Some(&preset.id));
        // Every field shows for a provider that has no preset, or has left its preset's address.
        let shown = named.filter(|preset| !preset.hosted || preset.base_url == saved.base_url);
        shown.or(presets.iter().find(|preset| preset.base_url.is_empty())).cloned()
    });
    let preset = RwSignal::new(of_saved.flatten());
    let saved_name = saved.as_ref().map(|saved| saved.name.clone());
    let title = Signal::derive(move || match (&saved_name, preset.get()) {
        (Some(name), _) => format!("Edit {name}"),
        (None, Some(preset)) => format!("Add a provider: {}", preset.name),
        (None, None) => "Add a provider".to_owned(),
    });
    let tile = move |offered: Preset| {
        let Preset { name, summary, .. } = offered.clone();
        view! {
            <button type="button" on:click=move |_| preset.set(Some(offered.clone()))>
                <strong>{name}</strong>
                <span class="muted">{summary}</span>
            </button>
        }
    };
    view! {
        <Dialog title close wide=true>
            {move || match preset.get() {
                None => {
                    view! { <div class="body presets">{presets.iter().cloned().map(tile).collect_view()}</div> }
                        .into_any()
                }
                Some(chosen) => {
                    view! { <Fields preset=chosen saved=saved.clone() back=move || preset.set(None) /> }.into_any()
                }
            }}
        </Dialog>
    }
}

#[component]
fn Fields(preset: Preset, saved: Option<Provider>, back: impl Fn() + 'static) -> impl IntoView {
    let saved_path = StoredValue::new(saved.as_ref().map(|saved| path_of("providers", &saved.name)));
    let is_new = saved.is_none();
    let start = saved.unwrap_or_else(|| from_preset(&preset));
    let (name, base_url) = (RwSignal::new(start.name.clone()), RwSignal::new(start.base_url.clone()));
    let key = KeyForm::new(&start, &preset, is_new);
    let rows = ModelRows::new(&start.models, &preset);
    let start = StoredValue::new(start);
    let (work, listing, probing) = (Work::default(), Work::default(), Work::default());

    let typed = move |models: Vec<Model>| {
        let (credential_ref, credential) = key.sent();
        let (name, base_url) = (name.get_untracked(), base_url.get_untracked());
        Provider { name, base_url, credential_ref, credential, models, ..start.get_value() }
    };
    // Only the newest request counts. One that nobody asked for fails quietly: the key may be yet to come.
    let newest = StoredValue::new(0);
    let list = move |asked: bool| {
        let request = Provider { name: "unsaved".to_owned(), ..typed(Vec::new()) };
        if !asked && request.base_url.trim().is_empty() {
            return;
        }
        newest.update_value(|newest| *newest += 1);
        let this = newest.get_value();
        listing.busy.set(true);
        spawn_local(async move {
            let listed = api::post::<Page<Model>>("/providers/models", &request).await;
            if newest.try_get_value() == Some(this) {
                listing.busy.set(false);
                let problem = listed.map(|listed| rows.offer(listed.items)).err();
                listing.problem.set(problem.clone().filter(|_| !asked));
                if asked {
                    work.problem.set(problem);
                }
            }
        });
    };
    let save = move |provider: api::Result<Provider>| {
        let (path, before) = (saved_path.get_value(), start.get_value());
        work.run(async move {
            match path {
                Some(path) => api::patch(&format!("{path}?validate=false"), &api::changes(&before, &provider?)).await?,
                None => drop(api::post::<Provider>("/providers?validate=false", &provider?).await?),
            }
            if !start.is_disposed() {
                close();
            }
            Ok(())
        });
    };
    // The probe is a request of its own, so that closing the dialog during it saves nothing.
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let provider = rows.ticked().map(typed);
        listing.problem.set(None);
        work.problem.set(None);
        probing.run(async move {
            let probed = async {
                let provider = provider?;
                match api::post("/providers/validate", &provider).await? {
                    Validation { ok: true, .. } => Ok(provider),
                    Validation { field, message, .. } => Err(api::problem(field.as_deref(), message)),
                }
            };
            let probed = probed.await;
            if !start.is_disposed() {
                save(probed);
            }
            Ok(())
        });
    };
    let used_url = move || match trim_base_url(&base_url.read()) {
        "" => "With its version, such as /v1.".to_owned(),
        url => format!("Requests go to {url}/chat/completions"),
    };
    let url_field = view! {
        <TextField label="Base URL" name="base_url" value=base_url work placeholder="https://example.com/v1">
            {used_url}
        </TextField>
    };
    let with_problem_shown: &[&str] = match (preset.hosted, key.is_needed) {
        (true, _) => &["name", "credential", "credential_ref", "models"],
        (false, true) => &["name", "base_url", "credential", "credential_ref", "models"],
        (false, false) => &["name", "base_url", "models"],
    };
    view! {
        <form on:submit=submit>
            <div class="body">
                <TextField label="Name" name="name" value=name work />
                <div class="stack" on:change=move |_| list(false)>
                    {(!preset.hosted).then_some(url_field)}
                    {key
                        .is_needed
                        .then(|| view! { <KeyField key hint=preset.key_hint.clone().unwrap_or_default() work /> })}
                </div>
                <ModelList rows work listing list=move || list(true) />
                <FormProblem work fields=with_problem_shown />
            </div>
            <footer>
                {is_new
                    .then(|| {
                        view! {
                            <button type="button" class="button quiet first" on:click=move |_| back()>
                                "Back"
                            </button>
                        }
                    })}
                <button
                    type="button"
                    class="button"
                    title="For a machine that is asleep"
                    on:click=move |_| save(rows.ticked().map(typed))
                >
                    "Save without testing"
                </button>
                <Submit work=probing>
                    {move || if probing.busy.get() { "Asking the model…" } else { "Test and save" }}
                </Submit>
            </footer>
        </form>
    }
}

fn from_preset(preset: &Preset) -> Provider {
    let first = preset.models.iter().filter(|model| preset.validation_model.as_ref() == Some(&model.id));
    Provider {
        name: if preset.base_url.is_empty() { String::new() } else { preset.name.clone() },
        driver: preset.driver,
        base_url: preset.base_url.clone(),
        credential_ref: None,
        credential: None,
        preset: Some(preset.id.clone()),
        models: first.cloned().collect(),
        enabled: true,
        used_by: Vec::new(),
    }
}
