//! All providers and routes at once, as a file holds them. Nothing is probed, and no route is seeded.

use sqlx::PgConnection;
use waypost_api::{Entry, Model, Provider, Route};
use waypost_core::error::Result;
use waypost_store::auth::Caller;

use super::draft::Draft;
use super::ownership::claimed;
use super::{Catalog, providers, routes};

/// Models hold only what was typed, so that the rest goes on following the price catalogue.
pub async fn declared(connection: &mut PgConnection) -> Result<(Vec<Provider>, Vec<Route>)> {
    let Catalog {
        mut providers,
        routes,
    } = Catalog::read(connection).await?;
    for provider in &mut providers {
        provider.models = std::mem::take(&mut provider.models)
            .into_iter()
            .map(Model::typed)
            .collect();
    }
    Ok((providers, routes))
}

/// If `is_complete`, other providers are removed, and other routes emptied.
pub async fn declare(
    tx: &mut PgConnection,
    owner: &Caller,
    sent: Vec<Provider>,
    chains: Vec<Route>,
    is_complete: bool,
) -> Result<()> {
    // A model can go only once no route holds it. Other routes are left alone, since an edit ends chats' stickiness.
    let before = Catalog::read(tx).await?;
    let stays = |entry: &Entry| match sent.iter().find(|provider| provider.name == entry.provider) {
        Some(provider) => {
            provider.model(&entry.model).map(|model| model.kind)
                == before.entry(entry).map(|(_, model)| model.kind)
        }
        None => !is_complete,
    };
    let is_rewritten = |saved: &&Route| match chains.iter().find(|route| route.name == saved.name) {
        Some(route) => route.chain != saved.chain || !saved.chain.iter().all(stays),
        None => is_complete,
    };
    let emptied: Vec<_> = before
        .routes
        .iter()
        .filter(is_rewritten)
        .map(|route| route.name.clone())
        .collect();
    sqlx::query!("DELETE FROM route_entries WHERE route = ANY($1)", &emptied)
        .execute(&mut *tx)
        .await?;
    let names: Vec<_> = sent.iter().map(|provider| provider.name.clone()).collect();
    sqlx::query!(
        "DELETE FROM providers WHERE $1 AND name <> ALL($2)",
        is_complete,
        &names
    )
    .execute(&mut *tx)
    .await?;

    let catalog = Catalog::read(tx).await?;
    for (at, provider) in sent.into_iter().enumerate() {
        write_provider(tx, &catalog, owner, provider)
            .await
            .map_err(|error| error.under(&format!("provider[{at}]")))?;
    }
    let catalog = Catalog::read(tx).await?;
    for (at, route) in chains.into_iter().enumerate() {
        let written = routes::write(tx, &catalog, catalog.route(&route.name).ok(), route).await;
        written.map_err(|error| error.under(&format!("route[{at}]")))?;
    }
    Ok(())
}

pub async fn remove_routes(tx: &mut PgConnection, routes: &[Route]) -> sqlx::Result<()> {
    let names: Vec<_> = routes.iter().map(|route| route.name.clone()).collect();
    sqlx::query!("DELETE FROM routes WHERE name = ANY($1)", &names)
        .execute(tx)
        .await
        .map(drop)
}

async fn write_provider(
    tx: &mut PgConnection,
    catalog: &Catalog,
    owner: &Caller,
    sent: Provider,
) -> Result<()> {
    let saved = catalog.provider(&sent.name).ok();
    let provider = Draft::check(claimed(owner, saved, sent)?)?
        .with_models()?
        .provider;
    saved.map_or(Ok(()), |saved| {
        providers::require_routed_models(catalog, saved, &provider)
    })?;
    providers::write(tx, saved.map(|saved| saved.name.as_str()), &provider).await
}
