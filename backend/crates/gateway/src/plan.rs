//! Works out a route's try order at this moment, by joining its entries with their health and
//! handing them to the scoring.

use chrono::{DateTime, Utc};
use uuid::Uuid;
use waypost_api::{Model, ModelKind, Provider, Resolved, Strategy, Usd};
use waypost_core::error::Result;
use waypost_ledger::Health;

use crate::catalog::RouteEntry;
use crate::scoring::{self, Candidate, Place};
use crate::state::Gateway;

pub struct PlannedEntry<'a> {
    pub provider: &'a Provider,
    pub model: &'a Model,
    pub place: Place,
    pub health: Health,
}

impl Gateway {
    /// Returns the order of the route's next request, or what it would be under another strategy or
    /// within a chat. The list is empty for a route that cannot answer.
    pub async fn try_order(
        &self,
        name: &str,
        strategy: Option<Strategy>,
        chat: Option<Uuid>,
    ) -> Result<Vec<Resolved>> {
        let catalog = self.catalog.get();
        let now = Utc::now();
        let route = catalog.route(name)?;
        let entries = catalog.usable_entries(name, route.kind).unwrap_or_default();
        let strategy = strategy.unwrap_or(route.strategy);
        let plan = self.plan(name, strategy, &entries, chat, now).await?;
        Ok(plan.iter().map(|entry| entry.describe(now)).collect())
    }

    /// Returns the chat model that the route's next request would try first.
    pub async fn first_model(&self, name: &str, chat: Option<Uuid>) -> Result<Option<Model>> {
        let catalog = self.catalog.get();
        let Ok(entries) = catalog.usable_entries(name, ModelKind::Chat) else {
            return Ok(None);
        };
        let strategy = catalog.route(name)?.strategy;
        let plan = self
            .plan(name, strategy, &entries, chat, Utc::now())
            .await?;
        Ok(plan.first().map(|entry| entry.model.clone()))
    }

    /// Returns the context size of the route's first model, in tokens, if it is known.
    pub async fn context_tokens(&self, route: &str, chat: Option<Uuid>) -> Result<Option<usize>> {
        let model = self.first_model(route, chat).await?;
        Ok(model.and_then(|model| model.context_tokens?.try_into().ok()))
    }

    pub(crate) async fn plan<'a>(
        &self,
        route: &str,
        strategy: Strategy,
        entries: &[RouteEntry<'a>],
        chat: Option<Uuid>,
        now: DateTime<Utc>,
    ) -> sqlx::Result<Vec<PlannedEntry<'a>>> {
        let mut sticky = None;
        if let Some(chat) = chat
            && entries.len() > 1
            && let Some(last) = self.runs.last_answerer(chat, route).await?
        {
            sticky = entries.iter().position(|entry| {
                entry.provider.name == last.provider && entry.model.id == last.model
            });
        }

        let candidates: Vec<_> = entries
            .iter()
            .map(|entry| Candidate {
                price: entry.model.blended_price().map(Usd::as_f64),
                health: self.statistics.of(&entry.provider.name, &entry.model.id),
            })
            .collect();
        let plan = scoring::order(strategy, &candidates, sticky, now)
            .into_iter()
            .map(|place| PlannedEntry {
                provider: entries[place.index].provider,
                model: entries[place.index].model,
                place,
                health: candidates[place.index].health.clone(),
            })
            .collect();
        Ok(plan)
    }
}

impl PlannedEntry<'_> {
    fn describe(&self, now: DateTime<Utc>) -> Resolved {
        Resolved {
            provider: self.provider.name.clone(),
            model: self.model.id.clone(),
            reason: self.place.reason,
            score: self.place.score,
            factors: self.place.factors,
            uptime: self.health.uptime(now),
            has_history: self.health.last_ok().is_some(),
            latency_ms: self.health.latency_ms(),
            tokens_per_second: self.health.tokens_per_second(),
            failing: self.health.is_failing(now),
            cooling_until: self.health.cooling_until(now),
        }
    }
}
