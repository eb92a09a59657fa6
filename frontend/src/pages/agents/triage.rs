//! The guided step that sets up triage. It shows once two chat models exist, until the default
//! agent has it.

use icondata_lu::{LuCheck, LuX};
use leptos::prelude::*;
use serde_json::json;
use waypost_api::{Entry, ModelKind, Provider, Triage, TriageModels};
use waypost_frontend_logic::text::price_text;

use crate::api::{self, Work};
use crate::components::{FormProblem, Icon, IconButton, SelectField, SelectOption, Submit};
use crate::{browser, storage};

#[derive(Clone, PartialEq)]
struct OfferData {
    triage: Triage,
    providers: Vec<Provider>,
}

#[component]
pub fn TriageOffer(#[prop(optional)] can_dismiss: bool) -> impl IntoView {
    const DISMISSED: &str = "dismissed.triage";
    if !browser::is_admin() {
        return None;
    }
    let data = api::resource(|| async {
        Ok(OfferData {
            triage: api::agents::triage().await?,
            providers: api::providers::list().await?,
        })
    });
    let data = api::last_loaded(data);
    let is_dismissed = RwSignal::new(can_dismiss && storage::recall(DISMISSED).is_some());
    let is_done = RwSignal::new(false);
    let work = Work::default();
    let dismiss = move |_| {
        storage::remember(DISMISSED, "yes");
        is_dismissed.set(true);
    };
    Some(move || {
        let OfferData { triage, providers } = data.get()?;
        if is_dismissed.get() {
            return None;
        }
        let Triage {
            agent,
            is_set_up,
            current,
            proposal,
        } = triage;
        if is_set_up {
            return is_done.get().then(|| done(&agent).into_any());
        }
        let proposal = proposal?;
        let strong = RwSignal::new(proposal.strong);
        let cheap = RwSignal::new(proposal.cheap);
        let classifier = RwSignal::new(proposal.classifier);
        let submit = move |event: leptos::ev::SubmitEvent| {
            event.prevent_default();
            let models = untrack(|| TriageModels {
                strong: strong.get(),
                cheap: cheap.get(),
                classifier: classifier.get(),
            });
            work.run(async move {
                api::agents::set_up_triage(&models).await?;
                is_done.try_set(true);
                Ok(())
            });
        };
        let model = |entry: &Entry| {
            providers
                .iter()
                .find(|provider| provider.name == entry.provider)?
                .model(&entry.model)
                .cloned()
        };
        let now = current.as_ref().and_then(model).map(|now| {
            format!(
                " It now answers everything with {} ({}).",
                now.id,
                price_text(&now)
            )
        });
        let about = format!(
            "With triage, a small model (the classifier) sorts {agent}'s messages: simple ones go \
             to a cheap model, and all others to a strong one."
        );
        let dismiss_button =
            can_dismiss.then(|| view! { <IconButton icon=LuX label="Not now" press=dismiss /> });
        let card = view! {
            <form class="card triage" aria-label="Set up triage" on:submit=submit>
                <header>
                    <div>
                        <h2>"Save the strong model for hard messages"</h2>
                        <p class="muted">
                            {about} {now}
                        </p>
                    </div>
                    {dismiss_button}
                </header>
                <div class="three">
                    {model_field("Strong model", strong, &providers)}
                    {model_field("Cheap model", cheap, &providers)}
                    {model_field("Classifier", classifier, &providers)}
                </div>
                <FormProblem work />
                <p class="row wrap">
                    <Submit work>"Set up triage"</Submit>
                    <span class="hint">
                        "These are proposed by price, so check them if a model has none. Each goes \
                         first on its own route (a list of models): strong, cheap or classify."
                    </span>
                </p>
            </form>
        };
        Some(card.into_any())
    })
}

fn done(agent: &str) -> impl IntoView + use<> {
    let text = format!(
        "{agent} now has triage. Each receipt says whether its message was simple or complex, and \
         the Spend page shows the saving."
    );
    view! {
        <div class="notice good triage" role="status">
            <Icon icon=LuCheck />
            <p>{text}</p>
        </div>
    }
}

fn model_field(
    label: &'static str,
    chosen: RwSignal<Entry>,
    providers: &[Provider],
) -> impl IntoView + use<> {
    let mut options = Vec::new();
    let mut prices = Vec::new();
    for provider in providers.iter().filter(|provider| provider.enabled) {
        for model in provider
            .models
            .iter()
            .filter(|model| model.kind == ModelKind::Chat)
        {
            let entry = Entry {
                provider: provider.name.clone(),
                model: model.id.clone(),
            };
            let label = format!("{} via {}", model.id, provider.name);
            options.push(SelectOption::new(json!(entry).to_string(), label));
            prices.push((entry, price_text(model)));
        }
    }
    let price = move || {
        let (_, price) = prices.iter().find(|(entry, _)| *entry == *chosen.read())?;
        Some(price.clone())
    };
    let value = Signal::derive(move || json!(chosen.get()).to_string());
    let set = move |value: String| {
        if let Ok(entry) = serde_json::from_str(&value) {
            chosen.set(entry);
        }
    };
    view! {
        <SelectField label options value set>
            <p class="hint">{price}</p>
        </SelectField>
    }
}
