//! A route's try order at this moment: its usable entries, joined with their health and handed to the scoring.

use chrono::{DateTime, Utc};
use uuid::Uuid;
use waypost_api::{Model, ModelKind, Provider, Resolved, Strategy, Usd};
use waypost_core::error::Result;
use waypost_ledger::Health;

use super::Gateway;
use super::scoring::{self, Candidate, Place};

pub(super) struct Planned<'a> {
    pub provider: &'a Provider,
    pub model: &'a Model,
    pub place: Place,
    pub health: Health,
}

impl Gateway {
    /// The order of the next request, or what it would be under another strategy or within a chat.
    /// A route that cannot answer has none.
    pub async fn resolve(
        &self,
        name: &str,
        strategy: Option<Strategy>,
        chat: Option<Uuid>,
    ) -> Result<Vec<Resolved>> {
        let (catalog, now) = (self.catalog.get(), Utc::now());
        let route = catalog.route(name)?;
        let entries = catalog.usable(name, route.kind).unwrap_or_default();
        let plan = self
            .plan(
                name,
                strategy.unwrap_or(route.strategy),
                &entries,
                chat,
                now,
            )
            .await?;
        let resolved = plan.into_iter().map(
            |Planned {
                 provider,
                 model,
                 place,
                 health,
             }| Resolved {
                provider: provider.name.clone(),
                model: model.id.clone(),
                reason: place.reason,
                score: place.score,
                factors: place.factors,
                uptime: health.uptime(now),
                has_history: health.last_ok().is_some(),
                latency_ms: health.latency_ms(),
                tokens_per_second: health.tokens_per_second(),
                failing: health.is_failing(now),
                cooling_until: health.cooling_until(now),
            },
        );
        Ok(resolved.collect())
    }

    /// The enabled providers of which it is known whether they are down: one model is failing, and none has answered since.
    pub fn outages(&self) -> Vec<(String, bool)> {
        let (catalog, now) = (self.catalog.get(), Utc::now());
        let known = catalog
            .providers
            .iter()
            .filter(|provider| provider.enabled)
            .filter_map(|provider| {
                let all: Vec<_> = provider
                    .models
                    .iter()
                    .map(|model| self.statistics.of(&provider.name, &model.id))
                    .collect();
                let (newest, is_failing) = (
                    all.iter().max_by_key(|health| health.tried_at())?,
                    all.iter().any(|health| health.is_failing(now)),
                );
                (newest.last_ok()? != is_failing).then(|| (provider.name.clone(), is_failing))
            });
        known.collect()
    }

    /// The one that the next request would try first.
    pub async fn first_model(&self, name: &str, chat: Option<Uuid>) -> Result<Option<Model>> {
        let catalog = self.catalog.get();
        let (Ok(route), Ok(entries)) = (catalog.route(name), catalog.usable(name, ModelKind::Chat))
        else {
            return Ok(None);
        };
        let plan = self
            .plan(name, route.strategy, &entries, chat, Utc::now())
            .await?;
        Ok(plan.first().map(|entry| entry.model.clone()))
    }

    /// That model's, in tokens, if it is known.
    pub async fn window(&self, route: &str, chat: Option<Uuid>) -> Result<Option<usize>> {
        Ok(self
            .first_model(route, chat)
            .await?
            .and_then(|model| model.context_tokens?.try_into().ok()))
    }

    pub(super) async fn plan<'a>(
        &self,
        route: &str,
        strategy: Strategy,
        entries: &[(&'a Provider, &'a Model)],
        chat: Option<Uuid>,
        now: DateTime<Utc>,
    ) -> sqlx::Result<Vec<Planned<'a>>> {
        let last = match chat.filter(|_| entries.len() > 1) {
            Some(chat) => self.runs.last_answerer(chat, route).await?,
            None => None,
        };
        let sticky = last.and_then(|last| {
            entries.iter().position(|(provider, model)| {
                provider.name == last.provider && model.id == last.model
            })
        });
        let candidate = |(provider, model): &(&Provider, &Model)| Candidate {
            price: model.blended_price().map(Usd::as_f64),
            health: self.statistics.of(&provider.name, &model.id),
        };
        let chain: Vec<_> = entries.iter().map(candidate).collect();
        let planned = scoring::order(strategy, &chain, sticky, now)
            .into_iter()
            .map(|place| {
                let (provider, model) = entries[place.at];
                Planned {
                    provider,
                    model,
                    place,
                    health: chain[place.at].health.clone(),
                }
            });
        Ok(planned.collect())
    }
}
