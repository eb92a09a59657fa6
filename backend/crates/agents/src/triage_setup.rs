//! The guided setup of triage. It proposes three models by price, and sets up their routes and the
//! default agent in one change.

use waypost_api::{CLASSIFY_ROUTE, Entry, Model, ModelKind, Provider, Triage, TriageModels};
use waypost_core::error::{Error, Result};
use waypost_gateway::put_first;
use waypost_store::db::{self, Actor};

use crate::{Agents, profiles};

const STRONG_ROUTE: &str = "strong";
const CHEAP_ROUTE: &str = "cheap";

impl Agents {
    pub async fn triage_state(&self) -> Result<Triage> {
        let agent = profiles::find(&mut *self.pool.acquire().await?, None).await?;
        let is_set_up = agent.simple_route.is_some()
            && (self.gateway.can_answer(CLASSIFY_ROUTE) || self.decisions.settings().await?.triage);
        let try_order = self.gateway.try_order(&agent.route, None, None).await?;
        let current = try_order.into_iter().next().map(|first| Entry {
            provider: first.provider,
            model: first.model,
        });
        let providers = self.gateway.providers().await?;
        Ok(Triage {
            agent: agent.name,
            is_set_up,
            current,
            proposal: propose(&providers),
        })
    }

    /// Puts each model first on its route, ahead of whatever was there. The route `default` is left
    /// as it is, because programs call it by name.
    pub async fn set_up_triage(&self, by: &Actor, models: TriageModels) -> Result<Triage> {
        if models.strong == models.cheap {
            let message = "The cheap model is the strong one, so nothing would be saved.";
            return Err(Error::invalid("cheap", message));
        }
        let mut tx = db::begin_change(&self.pool, by).await?;
        let agent = profiles::find(&mut tx, None).await?;
        let strong_route = put_first(&mut tx, STRONG_ROUTE, models.strong, Some(agent.route))
            .await
            .map_err(|error| error.at("strong"))?;
        let cheap_route = put_first(&mut tx, CHEAP_ROUTE, models.cheap, None)
            .await
            .map_err(|error| error.at("cheap"))?;
        put_first(&mut tx, CLASSIFY_ROUTE, models.classifier, None)
            .await
            .map_err(|error| error.at("classifier"))?;
        sqlx::query!(
            "UPDATE agents SET route = $1, simple_route = $2 WHERE is_default",
            strong_route,
            cheap_route
        )
        .execute(&mut *tx)
        .await?;
        self.gateway.commit(tx).await?;
        self.triage_state().await
    }
}

struct Candidate<'a> {
    provider: &'a Provider,
    model: &'a Model,
}

impl Candidate<'_> {
    fn is_priced(&self) -> bool {
        self.model.blended_price().is_some()
    }

    fn entry(&self) -> Entry {
        Entry {
            provider: self.provider.name.clone(),
            model: self.model.id.clone(),
        }
    }
}

/// The most expensive model that may call tools is the strong one, and the cheapest classifies. The
/// next cheapest gives the simple answers, if it costs at most half as much as the strong one.
fn propose(providers: &[Provider]) -> Option<TriageModels> {
    let mut candidates = cheapest_first(providers);
    let strong_index = match candidates
        .iter()
        .rposition(|candidate| candidate.model.tools != Some(false))
    {
        Some(index) if index > 0 => index,
        _ => candidates.len().checked_sub(1)?,
    };
    let strong = candidates.remove(strong_index);
    let classifier = candidates.first()?;

    let price_of =
        |candidate: &Candidate<'_>| candidate.model.blended_price().unwrap_or_default().0;
    let cheap = candidates.iter().find(|candidate| {
        let price = price_of(candidate);
        price > price_of(classifier) && price + price <= price_of(&strong)
    });
    Some(TriageModels {
        strong: strong.entry(),
        cheap: cheap.unwrap_or(classifier).entry(),
        classifier: classifier.entry(),
    })
}

/// Lists the chat models of enabled providers. Unpriced models are included only if fewer than two
/// have a price.
fn cheapest_first(providers: &[Provider]) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    for provider in providers {
        for model in &provider.models {
            if provider.enabled && model.kind == ModelKind::Chat {
                candidates.push(Candidate { provider, model });
            }
        }
    }
    if candidates
        .iter()
        .filter(|candidate| candidate.is_priced())
        .count()
        >= 2
    {
        candidates.retain(Candidate::is_priced);
    }
    candidates.sort_by_key(|candidate| candidate.model.blended_price());
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each model is named by its price, or `?` if it has none. A `!` means that it calls no tools.
    fn proposed(models: &str) -> Option<String> {
        let model = |id: &str| {
            let price = id.trim_end_matches('!').parse().ok();
            let tools = id.ends_with('!').then_some(false);
            Model {
                input_usd_per_mtok: price,
                output_usd_per_mtok: price,
                tools,
                ..Model::named(id.to_owned())
            }
        };
        let provider = Provider {
            enabled: true,
            models: models.split(' ').map(model).collect(),
            ..Provider::default()
        };
        propose(&[provider]).map(|three| {
            [
                three.strong.model,
                three.cheap.model,
                three.classifier.model,
            ]
            .join(" ")
        })
    }

    #[test]
    fn models_are_proposed_by_price() {
        for (models, expected) in [
            ("1 15 0 3", Some("15 1 0")),
            ("9 1 10", Some("10 1 1")),
            ("1 5 20!", Some("5 1 1")),
            ("? 1 5", Some("5 1 1")),
            ("5 ?", Some("5 ? ?")),
            ("5 embedder", None),
        ] {
            assert_eq!(proposed(models).as_deref(), expected, "{models}");
        }
    }
}
