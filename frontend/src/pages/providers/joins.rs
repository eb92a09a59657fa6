//! The routes that a new provider will join, as ticks. One that would start to send text out of the
//! network is not ticked until someone ticks it.

use leptos::prelude::*;
use waypost_api::{
    DECIDE_ROUTE, DEFAULT_ROUTE, EMBEDDING_ROUTE, Provider, RouteOffer, SUMMARIZE_ROUTE,
};

use crate::api;
use crate::components::Check;

/// The ticks that the person changed, each with the offer as they saw it.
#[derive(Clone, Copy, Default)]
pub struct Joins(RwSignal<Vec<Tick>>);

#[derive(Clone)]
struct Tick {
    seen: RouteOffer,
    is_on: bool,
}

impl Joins {
    /// Asks for the offers anew, because the provider may have been edited since they were shown.
    pub async fn routes_for(self, provider: &Provider) -> api::Result<Vec<String>> {
        let choices = self.0.try_get_untracked().unwrap_or_default();
        let offers = offers_for(without_keys(provider.clone())).await?;
        Ok(offers
            .into_iter()
            .filter(|offer| is_ticked(&choices, offer))
            .map(|offer| offer.route)
            .collect())
    }

    fn set(self, offer: RouteOffer, is_ticked: bool) {
        let mut choices = self.0.write();
        choices.retain(|tick| tick.seen.route != offer.route);
        choices.push(Tick {
            seen: offer,
            is_on: is_ticked,
        });
    }
}

/// A tick overrides a warning only if it was set while that warning showed.
fn is_ticked(choices: &[Tick], offer: &RouteOffer) -> bool {
    match choices.iter().find(|tick| tick.seen.route == offer.route) {
        Some(tick) => tick.is_on && (offer.warning.is_none() || tick.seen.warning.is_some()),
        None => offer.warning.is_none(),
    }
}

/// Strips a provider of its keys, and of everything else that the offers do not depend on.
fn without_keys(provider: Provider) -> Provider {
    let Provider {
        driver,
        base_url,
        preset,
        models,
        ..
    } = provider;
    Provider {
        name: "unsaved".to_owned(),
        driver,
        base_url,
        preset,
        models,
        enabled: true,
        ..Provider::default()
    }
}

async fn offers_for(provider: Provider) -> api::Result<Vec<RouteOffer>> {
    if provider.models.is_empty() {
        return Ok(Vec::new());
    }
    api::providers::list_route_offers(&provider).await
}

/// Shows a checkbox for each route that the provider could join. `provider` returns the provider as
/// it is typed now.
#[component]
pub fn JoinList(
    joins: Joins,
    provider: impl Fn() -> Provider + Send + Sync + 'static,
) -> impl IntoView {
    let provider = Memo::new(move |_| without_keys(provider()));
    let read = LocalResource::new(move || offers_for(provider.get()));
    let offers = Memo::new(move |_| read.get().and_then(Result::ok).unwrap_or_default());
    let row = move |offer: RouteOffer| {
        let RouteOffer {
            route,
            model,
            warning,
        } = offer.clone();
        let offer = StoredValue::new(offer);
        let purpose = match route.as_str() {
            DEFAULT_ROUTE => "answers chats",
            SUMMARIZE_ROUTE => "writes titles, summaries and memories",
            EMBEDDING_ROUTE => "reads every source, for search",
            DECIDE_ROUTE => "makes decisions",
            _ => "",
        };
        view! {
            <Check
                on=Signal::derive(move || is_ticked(&joins.0.read(), &offer.read_value()))
                set=move |on| joins.set(offer.get_value(), on)
            >
                {format!("{route}: ")}
                <span class="muted">{format!("{model} {purpose}")}</span>
            </Check>
            {warning.map(|warning| view! { <p class="hint warning join-warning">{warning}</p> })}
        }
    };
    view! {
        <Show when=move || !offers.read().is_empty()>
            <div class="field" role="group" aria-label="Routes to join">
                <span class="label">"Routes to join"</span>
                <p class="hint">
                    "A route is a list of models that are tried in turn. This provider goes at \
                     the end."
                </p>
                <For
                    each=move || offers.get()
                    key=|offer| (offer.route.clone(), offer.model.clone(), offer.warning.clone())
                    children=row
                />
            </div>
        </Show>
    }
}
