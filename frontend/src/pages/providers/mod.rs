//! The Providers page: a card for each, and the dialog that adds or changes one.

mod access;
mod dialog;
mod joins;
mod model_row;
mod models;
mod worker;

use icondata_lu::{LuCircleCheck, LuPencil, LuServer, LuTrash2};
use leptos::prelude::*;
use serde_json::json;
use waypost_api::{Model, ModelCheck, ModelKind, Preset, Provider, Route, Validation};

use self::dialog::ProviderDialog;
use super::agents::TriageOffer;
use super::{AddLink, addressed_dialog, price_text, quoted};
use crate::api::{self, Work};
use crate::browser::{href, path_of};
use crate::components::{
    CatalogueAge, Empty, FormProblem, Icon, IconButton, Page, Question, Switch, UsedBy, each,
    loaded,
};

const MODELS_SHOWN: usize = 8;

#[component]
pub fn ProvidersPage() -> impl IntoView {
    let data = api::resource(|| async {
        Ok((api::list("/providers").await?, api::list("/presets").await?))
    });
    let add = || view! { <AddLink path="/providers?new">"Add a provider"</AddLink> };
    let content = move |data: Memo<(Vec<Provider>, Vec<Preset>)>| {
        let find = move |name: &str| {
            data.read()
                .0
                .iter()
                .find(|provider| provider.name == name)
                .cloned()
        };
        view! {
            {addressed_dialog(find, move |saved| view! { <ProviderDialog saved presets=data.get().1 /> })}
            <Show when=move || data.read().0.is_empty()>
                <Empty
                    icon=LuServer
                    title="No providers yet"
                    text="A provider is your account at a model service, or a server of your own."
                >
                    {add()}
                </Empty>
                {move || data.get().1.into_iter().filter_map(offer).collect_view()}
            </Show>
            {each(move || data.get().0, |provider| provider.name.clone(), card)}
            <Show when=move || !data.read().0.is_empty()>
                <CatalogueAge />
            </Show>
        }
    };
    view! {
        <Page title="Providers" about="Where models come from, and what they cost per million tokens." action=add>
            {loaded(data, content)}
            <TriageOffer />
        </Page>
    }
}

/// For a preset whose usual variables are set on the server.
fn offer(preset: Preset) -> Option<impl IntoView> {
    let variable = preset
        .ready_refs()?
        .first()?
        .trim_start_matches("env:")
        .to_owned();
    Some(view! {
        <div class="notice offer">
            <p>
                <code>{variable}</code>
                " is set on the server."
            </p>
            <a class="button" href=href(&format!("/providers?new={}", preset.id))>
                "Add "
                {preset.name}
            </a>
        </div>
    })
}

fn check_marks(check: ModelCheck) -> impl IntoView {
    let (class, text) = match (check.answers, check.calls_tools) {
        (false, _) => ("badge bad", "no answer"),
        (true, None) => ("badge good", "answers"),
        (true, Some(true)) => ("badge good", "answers, calls tools"),
        (true, Some(false)) => ("badge warn", "answers, calls no tools"),
    };
    view! {
        <span class=class title=check.problem>
            {text}
        </span>
    }
}

fn card(provider: Memo<Provider>) -> impl IntoView {
    let name = provider.read().name.clone();
    let path = StoredValue::new(path_of("providers", &name));
    let (work, answered, checks) = (
        Work::default(),
        RwSignal::new(None),
        RwSignal::<Vec<ModelCheck>>::default(),
    );
    let test = move |_| {
        let path = format!("{}/test", path.get_value());
        answered.set(None);
        work.run(async move {
            let Validation {
                ok,
                message,
                models,
                ..
            } = api::post(&path, &json!({})).await?;
            checks.try_set(models);
            answered.try_set(ok.then(|| message.clone()));
            if ok {
                Ok(())
            } else {
                Err(api::problem(None, message))
            }
        });
    };
    // An outcome is about the provider as it was.
    let forget = move |_: &_, _: Option<&_>, _| {
        answered.set(None);
        checks.set(Vec::new());
        work.problem.set(None);
    };
    Effect::watch(move || provider.track(), forget, false);
    let enable = move |enabled| {
        let path = path.get_value();
        work.run(async move { api::patch(&path, &json!({ "enabled": enabled })).await });
    };
    let model = move |model: &Model| {
        let check = checks
            .read()
            .iter()
            .find(|check| check.id == model.id)
            .cloned()
            .map(check_marks);
        let is_listed = model
            .listed
            .as_ref()
            .is_some_and(|listed| listed.input_usd_per_mtok.is_some());
        let tier = model
            .tiers
            .first()
            .map(|tier| format!(" · more above {}k tokens", tier.above_tokens / 1000));
        let kind = (model.kind != ModelKind::Chat)
            .then(|| view! { <span class="tag">{model.kind.as_str()}</span> });
        view! {
            <li>
                <span>{model.id.clone()}</span>
                {kind}
                {check}
                <span class="muted" title=if is_listed { "From the price catalogue" } else { "As typed" }>
                    {if provider.read().is_subscription() { "subscription".to_owned() } else { price_text(model) }}
                    {tier}
                </span>
            </li>
        }
    };
    let more = move || {
        provider
            .read()
            .models
            .len()
            .checked_sub(MODELS_SHOWN)
            .filter(|more| *more > 0)
    };
    let edit = format!("Edit {name}");
    view! {
        <section class="card" class:off=move || !provider.read().enabled aria-label=name.clone()>
            <header>
                <div>
                    <h2>
                        {name.clone()}
                        {move || (!provider.read().enabled).then(|| view! { <span class="badge">"disabled"</span> })}
                        {move || {
                            provider
                                .get()
                                .worker
                                .map(|worker| {
                                    view! {
                                        <span class="badge">{if worker.shared { "shared" } else { "owner only" }}</span>
                                        {(!worker.sandbox)
                                            .then(|| view! { <span class="badge warn">"no sandbox"</span> })}
                                    }
                                })
                        }}
                    </h2>
                    <p class="muted mono">
                        {move || provider.get().base_url}
                        {move || provider.get().credential_ref.map(|reference| format!(" · {reference}"))}
                    </p>
                </div>
                <div class="actions">
                    <button type="button" class="button" aria-busy=move || work.busy.get().to_string() on:click=test>
                        "Test"
                    </button>
                    <Switch
                        label=format!("{name} is enabled")
                        on=Signal::derive(move || provider.read().enabled)
                        set=enable
                    />
                    <a class="icon-button" href=href(&path.get_value()) aria-label=edit.clone() title=edit>
                        <Icon icon=LuPencil />
                    </a>
                    <IconButton
                        icon=LuTrash2
                        label=format!("Delete {name}")
                        press=move |_| work.run(ask_to_delete(provider.get_untracked()))
                    />
                </div>
            </header>
            <FormProblem work />
            {move || {
                answered
                    .get()
                    .map(|message| {
                        view! {
                            <p class="success" role="status">
                                <Icon icon=LuCircleCheck />
                                {message}
                            </p>
                        }
                    })
            }}
            <ul class="lines">
                {move || provider.read().models.iter().take(MODELS_SHOWN).map(model).collect_view()}
                {move || more().map(|more| view! { <li class="muted">{format!("and {more} more")}</li> })}
            </ul>
            <UsedBy collection="routes" names=Signal::derive(move || provider.get().used_by) />
        </section>
    }
}

/// The server refuses while a route holds the provider, so the question offers to take it off those first.
async fn ask_to_delete(Provider { name, .. }: Provider) -> api::Result<()> {
    let mut routes = api::list::<Route>("/routes").await?;
    routes.retain(|route| route.chain.iter().any(|entry| entry.provider == name));
    let mut sentences = Vec::new();
    let button = if routes.is_empty() {
        sentences.push("No route uses it.".to_owned());
        "Delete"
    } else {
        let names: Vec<_> = routes.iter().map(|route| route.name.clone()).collect();
        sentences.push(format!("It is used by {}.", quoted(&names)));
        "Take it off these routes and delete"
    };
    let emptied = routes
        .iter()
        .filter(|route| route.chain.iter().all(|entry| entry.provider == name));
    sentences.extend(emptied.map(Route::warning_if_emptied));
    sentences.push("Its spend stays in the ledger.".to_owned());

    let question = Question::new(format!("Delete {name}?"), sentences.join(" "));
    question.ask(button, move |_| delete(name.clone(), routes.clone()));
    Ok(())
}

async fn delete(name: String, routes: Vec<Route>) -> api::Result<()> {
    for route in routes {
        let chain: Vec<_> = route
            .chain
            .iter()
            .filter(|entry| entry.provider != name)
            .collect();
        api::patch(
            &path_of("routes", &route.name),
            &api::changes(&route, &json!({ "chain": chain })),
        )
        .await?;
    }
    api::delete(&path_of("providers", &name)).await
}
