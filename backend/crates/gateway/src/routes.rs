//! Adds, changes and deletes routes.

use sqlx::PgConnection;
use waypost_api::{
    DECIDE_ROUTE, EMBEDDING_ROUTE, Entry, ModelKind, Route, RouteChoice, Strategy,
    system_route_kind,
};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor, Change};

use super::{Catalog, Gateway};

pub(super) const MAX_ENTRIES: usize = 100;
const MAX_RETRIES: i32 = 10;

impl Gateway {
    pub async fn routes(&self) -> Result<Vec<Route>> {
        Ok(self.stored().await?.routes)
    }

    pub async fn route(&self, name: &str) -> Result<Route> {
        self.stored().await?.route(name).cloned()
    }

    /// Whether a request on the route would have a chat model to try.
    pub fn can_answer(&self, route: &str) -> bool {
        self.catalog.get().usable(route, ModelKind::Chat).is_ok()
    }

    /// Whether some model of the route may take images.
    pub fn can_see(&self, route: &str) -> bool {
        let catalog = self.catalog.get();
        // A route that has no model fails with a better reason of its own.
        catalog.usable(route, ModelKind::Chat).map_or(true, |all| {
            all.iter().any(|(_, model)| model.images != Some(false))
        })
    }

    pub fn embedding_model(&self) -> Option<String> {
        Some(
            self.catalog
                .get()
                .usable(EMBEDDING_ROUTE, ModelKind::Embedding)
                .ok()?
                .first()?
                .1
                .id
                .clone(),
        )
    }

    /// Whether every entry of the route has just failed.
    pub fn is_cooling_down(&self, route: &str) -> bool {
        let (catalog, now) = (self.catalog.get(), chrono::Utc::now());
        let is_cooling = |entry: &Entry| {
            self.statistics
                .of(&entry.provider, &entry.model)
                .cooling_until(now)
                .is_some()
        };
        catalog
            .route(route)
            .is_ok_and(|route| route.chain.iter().all(is_cooling))
    }

    /// The routes that have a model to try.
    pub fn choices(&self) -> Vec<RouteChoice> {
        let catalog = self.catalog.get();
        let choice = |route: &Route| {
            let entries = catalog.usable(&route.name, route.kind).ok()?;
            let models = entries
                .into_iter()
                .map(|(_, model)| model.id.clone())
                .collect();
            Some(RouteChoice {
                name: route.name.clone(),
                kind: route.kind,
                models,
            })
        };
        catalog.routes.iter().filter_map(choice).collect()
    }

    /// For a route that a program named as its `model`.
    pub fn require_route(&self, name: &str, kind: ModelKind) -> Result<()> {
        match self.catalog.get().route(name) {
            Ok(route) if route.kind == kind => Ok(()),
            Ok(route) => Err(Error::invalid(
                "model",
                super::catalog::wrong_kind(route, kind),
            )),
            Err(error) => {
                let message = format!(
                    "{error} “model” is a route, or agent/NAME. GET /v1/models lists them."
                );
                Err(Error { message, ..error }.at("model"))
            }
        }
    }

    pub async fn add_route(&self, by: &Actor, route: Route) -> Result<Route> {
        let mut tx = db::configure(&self.pool, by).await?;
        let catalog = Catalog::read(&mut tx).await?;
        self.save_route(tx, &catalog, None, route).await
    }

    /// Adds the route, or replaces the one of that name.
    pub async fn put_route(&self, by: &Actor, route: Route) -> Result<Route> {
        let mut tx = db::configure(&self.pool, by).await?;
        let catalog = Catalog::read(&mut tx).await?;
        self.save_route(tx, &catalog, catalog.route(route.name.trim()).ok(), route)
            .await
    }

    pub async fn change_route(
        &self,
        by: &Actor,
        name: &str,
        edit: impl FnOnce(&Route) -> Result<Route>,
    ) -> Result<Route> {
        let mut tx = db::configure(&self.pool, by).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let saved = catalog.route(name)?;
        self.save_route(tx, &catalog, Some(saved), edit(saved)?)
            .await
    }

    pub async fn delete_route(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let route = catalog.route(name)?;
        if !route.used_by.is_empty() {
            return Err(Error::in_use(
                &format!("The route “{name}”"),
                "agent",
                &route.used_by,
            ));
        }
        if route.system {
            return Err(Error::conflict(format!(
                "Waypost itself uses the route “{name}”. Empty or disable it instead."
            )));
        }
        sqlx::query!("DELETE FROM routes WHERE name = $1", name)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    async fn save_route(
        &self,
        mut tx: Change,
        catalog: &Catalog,
        saved: Option<&Route>,
        route: Route,
    ) -> Result<Route> {
        let name = write(&mut tx, catalog, saved, route).await?;
        self.commit(tx).await?;
        self.route(&name).await
    }
}

/// Enables the route, and makes the entry its first. A new route has the entries of `like` behind it. Gives its name.
pub async fn put_first(
    tx: &mut Change,
    name: &str,
    entry: Entry,
    like: Option<String>,
) -> Result<String> {
    let catalog = Catalog::read(tx).await?;
    let saved = catalog
        .routes
        .iter()
        .find(|route| route.name.eq_ignore_ascii_case(name));
    let behind = saved
        .or(like.and_then(|like| catalog.route(&like).ok()))
        .map_or(&[][..], |route| &route.chain);
    let chain = [&entry]
        .into_iter()
        .chain(behind.iter().filter(|other| **other != entry))
        .take(MAX_ENTRIES)
        .cloned()
        .collect();
    if let Some((_, model)) = catalog
        .entry(&entry)
        .filter(|(_, model)| model.kind != ModelKind::Chat)
    {
        return Err(Error::invalid(
            "model",
            format!("“{}” is no chat model.", model.id),
        ));
    }
    let route = Route {
        chain,
        enabled: true,
        strategy: Strategy::Ordered,
        ..saved.cloned().unwrap_or(Route::empty(name))
    };
    write(tx, &catalog, saved, route).await
}

/// Gives the route's name.
pub(super) async fn write(
    tx: &mut PgConnection,
    catalog: &Catalog,
    saved: Option<&Route>,
    mut route: Route,
) -> Result<String> {
    route.name = field::name(&route.name, &[])?;
    check(catalog, saved, &route)?;
    let Route {
        name,
        strategy,
        enabled,
        retries,
        chain,
        ..
    } = route;
    // An edit ends every chat's stickiness, so saving a route as it is must not count as one.
    if let Some(saved) = saved
        && (&saved.name, &saved.chain) == (&name, &chain)
        && (saved.strategy, saved.enabled, saved.retries) == (strategy, enabled, retries)
    {
        return Ok(name);
    }
    sqlx::query!(
        "WITH changed AS (UPDATE routes SET name = $2, strategy = $3, enabled = $4, retries = $5, updated_at = now()
                          WHERE name = $1)
         INSERT INTO routes (name, strategy, enabled, retries) SELECT $2, $3, $4, $5 WHERE $1 IS NULL",
        saved.map(|saved| &saved.name),
        name,
        strategy as _,
        enabled,
        retries
    )
    .execute(&mut *tx)
    .await
    .on_constraints(|broken| {
        matches!(broken, "routes_pkey" | "routes_name_unique").then(|| Error::name_taken("route", &name))
    })?;
    sqlx::query!("DELETE FROM route_entries WHERE route = $1", name)
        .execute(&mut *tx)
        .await?;
    for entry in &chain {
        append(tx, &name, entry).await?;
    }
    Ok(name)
}

/// For a change that must hold its lock while it looks at the routes.
pub async fn routes_in(connection: &mut PgConnection) -> Result<Vec<Route>> {
    Ok(Catalog::read(connection).await?.routes)
}

/// The name of the route that someone chose for a use that needs models of this kind.
pub fn route_of_kind(routes: &[Route], typed: &str, kind: ModelKind) -> Result<String> {
    match routes.iter().find(|route| route.name == typed.trim()) {
        Some(route) if route.kind == kind => Ok(route.name.clone()),
        Some(route) => Err(Error::invalid(
            "route",
            super::catalog::wrong_kind(route, kind),
        )),
        None => Err(Error::not_found("route", typed).blame("route")),
    }
}

fn check(catalog: &Catalog, saved: Option<&Route>, route: &Route) -> Result<()> {
    if let Some(saved) = saved.filter(|saved| saved.system && saved.name != route.name) {
        return Err(Error::invalid(
            "name",
            format!(
                "Waypost itself uses the route “{}” by that name.",
                saved.name
            ),
        ));
    }
    if !(0..=MAX_RETRIES).contains(&route.retries) {
        return Err(Error::invalid(
            "retries",
            format!("“retries” is 0 to {MAX_RETRIES}."),
        ));
    }
    if route.chain.len() > MAX_ENTRIES {
        return Err(Error::invalid(
            "chain",
            format!("A route holds at most {MAX_ENTRIES} entries."),
        ));
    }
    // A chat model can stand in for a decision model, but a decision never fails over.
    if route.name == DECIDE_ROUTE && route.chain.len() > 1 {
        return Err(Error::invalid(
            "chain",
            "The route “decide” holds one entry, because a decision never fails over.",
        ));
    }

    let for_agents = saved
        .is_some_and(|saved| !saved.used_by.is_empty())
        .then_some(ModelKind::Chat);
    let mut kind = system_route_kind(&route.name)
        .filter(|kind| *kind != ModelKind::Decision)
        .or(for_agents);
    for (at, entry) in route.chain.iter().enumerate() {
        let invalid =
            |part: &str, message: String| Error::invalid(format!("chain[{at}].{part}"), message);
        let provider = catalog
            .provider(&entry.provider)
            .map_err(|error| invalid("provider", error.message))?;
        let Some(model) = provider.model(&entry.model) else {
            return Err(invalid(
                "model",
                format!(
                    "The provider “{}” has no model “{}”.",
                    entry.provider, entry.model
                ),
            ));
        };
        if route.chain[..at].contains(entry) {
            return Err(invalid(
                "model",
                format!(
                    "“{}” of “{}” is on the route twice.",
                    entry.model, entry.provider
                ),
            ));
        }
        let wanted = *kind.get_or_insert(model.kind);
        if model.kind != wanted {
            let agents = saved
                .filter(|saved| !saved.used_by.is_empty())
                .map(|saved| format!(" Agents answer on it: {}.", saved.used_by.join(", ")));
            let message = format!(
                "This route holds {wanted} models, and the kind of “{}” is {}.{}",
                model.id,
                model.kind,
                agents.unwrap_or_default()
            );
            return Err(invalid("model", message));
        }
    }
    Ok(())
}

pub(super) async fn append(tx: &mut PgConnection, route: &str, entry: &Entry) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH edited AS (UPDATE routes SET updated_at = now() WHERE name = $1)
         INSERT INTO route_entries (route, position, provider, model)
         SELECT $1, count(*), $2, $3 FROM route_entries WHERE route = $1",
        route,
        entry.provider,
        entry.model
    )
    .execute(tx)
    .await?;
    Ok(())
}
