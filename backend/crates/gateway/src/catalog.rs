//! Every provider and route as one value.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{
    Driver, Entry, Model, ModelKind, Provider, Route, Strategy, Worker, system_route_kind,
};
use waypost_core::error::{Error, Result};

use super::presets;
use super::prices::Listing;

#[derive(Default)]
pub struct Catalog {
    pub providers: Vec<Provider>,
    pub routes: Vec<Route>,
}

impl Catalog {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let providers = sqlx::query!(
            r#"SELECT name, driver AS "driver: Driver", base_url, credential_ref, access_key_id_ref, session_token_ref,
                      region, preset, enabled, worker AS "worker: Json<Worker>",
                      (SELECT coalesce(jsonb_agg(models ORDER BY position), '[]') FROM models WHERE provider = name)
                          AS "models!: Json<Vec<Model>>",
                      array(SELECT DISTINCT route FROM route_entries WHERE provider = name ORDER BY route) AS "used_by!"
               FROM providers ORDER BY lower(name)"#
        )
        .map(|row| Provider {
            name: row.name,
            driver: row.driver,
            base_url: row.base_url,
            credential_ref: row.credential_ref,
            access_key_id_ref: row.access_key_id_ref,
            session_token_ref: row.session_token_ref,
            region: row.region,
            worker: row.worker.map(|worker| worker.0),
            preset: row.preset,
            models: row.models.0,
            enabled: row.enabled,
            used_by: row.used_by,
            ..Provider::default()
        });
        let mut catalog = Self {
            providers: providers.fetch_all(&mut *connection).await?,
            routes: Vec::new(),
        };
        let ids = catalog
            .providers
            .iter()
            .flat_map(|provider| &provider.models)
            .map(|model| model.id.clone())
            .collect();
        let listing = Listing::read(connection, ids).await?;
        for provider in &mut catalog.providers {
            listing.fill(presets::of(provider), &mut provider.models);
        }

        let routes = sqlx::query!(
            r#"SELECT name, strategy AS "strategy: Strategy", enabled, retries,
                      (SELECT coalesce(jsonb_agg(e ORDER BY position), '[]') FROM route_entries e WHERE route = r.name)
                          AS "chain!: Json<Vec<Entry>>",
                      array(SELECT a.name FROM agents a WHERE r.name IN (route, simple_route, review_route) ORDER BY 1)
                          AS "used_by!"
               FROM routes r ORDER BY name <> 'default', lower(name)"#
        );
        for row in routes.fetch_all(connection).await? {
            let held = row
                .chain
                .first()
                .and_then(|entry| catalog.entry(entry))
                .map(|(_, model)| model.kind);
            let system = system_route_kind(&row.name);
            catalog.routes.push(Route {
                name: row.name,
                strategy: row.strategy,
                chain: row.chain.0,
                enabled: row.enabled,
                retries: row.retries,
                system: system.is_some(),
                kind: held.or(system).unwrap_or_default(),
                used_by: row.used_by,
            });
        }
        Ok(catalog)
    }

    pub fn provider(&self, name: &str) -> Result<&Provider> {
        self.providers
            .iter()
            .find(|provider| provider.name == name)
            .ok_or_else(|| Error::not_found("provider", name))
    }

    pub fn route(&self, name: &str) -> Result<&Route> {
        self.routes
            .iter()
            .find(|route| route.name == name)
            .ok_or_else(|| Error::not_found("route", name))
    }

    pub fn entry(&self, entry: &Entry) -> Option<(&Provider, &Model)> {
        let provider = self.provider(&entry.provider).ok()?;
        Some((provider, provider.model(&entry.model)?))
    }

    /// At least one entry, or a sentence that names the route and says why it has none to try.
    pub fn usable(&self, name: &str, kind: ModelKind) -> Result<Vec<(&Provider, &Model)>, String> {
        let route = self.route(name).map_err(|error| error.message)?;
        let entries = route.chain.iter().filter_map(|entry| self.entry(entry));
        // The vectors of two models do not compare, so only the first entry's model may embed.
        let is_alike =
            |model: &Model| route.kind != ModelKind::Embedding || model.id == route.chain[0].model;
        let order: Vec<_> = entries
            .filter(|(provider, model)| provider.enabled && is_alike(model))
            .collect();
        if !route.enabled {
            Err(format!("The route “{name}” is disabled."))
        } else if route.chain.is_empty() {
            Err(format!("The route “{name}” is empty. Add a model to it."))
        } else if route.kind != kind {
            Err(wrong_kind(route, kind))
        } else if order.is_empty() && kind == ModelKind::Embedding {
            Err(format!(
                "Every provider of “{}” on the route “{name}” is disabled.",
                route.chain[0].model
            ))
        } else if order.is_empty() {
            Err(format!("Every provider on the route “{name}” is disabled."))
        } else {
            Ok(order)
        }
    }
}

pub fn wrong_kind(route: &Route, wanted: ModelKind) -> String {
    format!(
        "The route “{}” holds {} models, not {wanted} models.",
        route.name, route.kind
    )
}
