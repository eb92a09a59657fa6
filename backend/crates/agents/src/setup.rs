//! The guided step: proposes triage's three models by price, and sets up its routes and the default agent at once.

use waypost_api::{CLASSIFY_ROUTE, Entry, Model, ModelKind, Provider, Triage, TriageModels};
use waypost_core::error::{Error, Result};
use waypost_store::db::{self, Actor};

use super::Agents;
use super::profiles::find;

const STRONG_ROUTE: &str = "strong";
const CHEAP_ROUTE: &str = "cheap";

impl Agents {
    pub async fn triage_state(&self) -> Result<Triage> {
        let agent = find(&mut *self.pool.acquire().await?, None).await?;
        let is_set_up = agent.simple_route.is_some()
            && (self.gateway.can_answer(CLASSIFY_ROUTE) || self.decisions.settings().await?.triage);
        let first = self
            .gateway
            .resolve(&agent.route, None, None)
            .await?
            .into_iter()
            .next();
        let current = first.map(|first| Entry {
            provider: first.provider,
            model: first.model,
        });
        Ok(Triage {
            agent: agent.name,
            is_set_up,
            current,
            proposal: propose(&self.gateway.providers().await?),
        })
    }

    /// Each model goes first on its route, and what was there stays behind it. `default` is left as it is, since
    /// programs call it by name.
    pub async fn set_up_triage(&self, by: &Actor, models: TriageModels) -> Result<Triage> {
        if models.strong == models.cheap {
            return Err(Error::invalid(
                "cheap",
                "The cheap model is the strong one, so nothing would be saved.",
            ));
        }
        let mut tx = db::configure(&self.pool, by).await?;
        let agent = find(&mut tx, None).await?;
        let mut lead = async |field, route, entry, like| {
            waypost_gateway::put_first(&mut tx, route, entry, like)
                .await
                .map_err(|error: Error| error.at(field))
        };
        let strong = lead(
            "strong",
            STRONG_ROUTE,
            models.strong,
            Some(agent.route.clone()),
        )
        .await?;
        let cheap = lead("cheap", CHEAP_ROUTE, models.cheap, None).await?;
        lead("classifier", CLASSIFY_ROUTE, models.classifier, None).await?;
        sqlx::query!(
            "UPDATE agents SET route = $1, simple_route = $2 WHERE is_default",
            strong,
            cheap
        )
        .execute(&mut *tx)
        .await?;
        self.gateway.commit(tx).await?;
        self.triage_state().await
    }
}

/// The dearest model that may call tools is the strong one, and the cheapest classifies. The next cheapest gives the
/// simple answers, if it costs at most half as much as the strong one. Unpriced models count only where they must.
fn propose(providers: &[Provider]) -> Option<TriageModels> {
    let enabled = providers.iter().filter(|provider| provider.enabled);
    let all =
        enabled.flat_map(|provider| provider.models.iter().map(move |model| (provider, model)));
    let mut all: Vec<_> = all
        .filter(|(_, model)| model.kind == ModelKind::Chat)
        .collect();
    if all
        .iter()
        .filter(|(_, model)| model.blended_price().is_some())
        .count()
        >= 2
    {
        all.retain(|(_, model)| model.blended_price().is_some());
    }
    all.sort_by_key(|(_, model)| model.blended_price());
    let dearest = all
        .iter()
        .rposition(|(_, model)| model.tools != Some(false))
        .filter(|at| *at > 0);
    let strong = all.remove(dearest.or(all.len().checked_sub(1))?);
    let classifier = *all.first()?;
    let price = |(_, model): &(&Provider, &Model)| model.blended_price().unwrap_or_default().0;
    let is_between =
        |next: &&_| price(next) > price(&classifier) && price(next) + price(next) <= price(&strong);
    let cheap = *all.iter().find(is_between).unwrap_or(&classifier);
    let entry = |(provider, model): (&Provider, &Model)| Entry {
        provider: provider.name.clone(),
        model: model.id.clone(),
    };
    Some(TriageModels {
        strong: entry(strong),
        cheap: entry(cheap),
        classifier: entry(classifier),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each model is its price, or `?`, and `!` if it calls no tools.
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
