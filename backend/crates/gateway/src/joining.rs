//! Which system routes a new provider joins. By default it joins none that would start to send text out of the network.

use futures_util::future::join_all;
use sqlx::PgConnection;
use waypost_api::{
    DECIDE_ROUTE, DEFAULT_ROUTE, EMBEDDING_ROUTE, Entry, ModelKind, Provider, Route, RouteOffer,
    SUMMARIZE_ROUTE,
};
use waypost_core::error::{Error, Result};

use super::draft::Draft;
use super::locality::Locality;
use super::routes::{self, MAX_ENTRIES};
use super::{Catalog, Gateway, presets};

/// The routes that a new provider can join, each with its kind and the most entries that joining may bring it to.
/// Vectors of different models do not mix, and a decision never fails over, so the last two are joined only while empty.
const JOINABLE: [(&str, ModelKind, usize); 4] = [
    (DEFAULT_ROUTE, ModelKind::Chat, MAX_ENTRIES),
    (SUMMARIZE_ROUTE, ModelKind::Chat, MAX_ENTRIES),
    (EMBEDDING_ROUTE, ModelKind::Embedding, 1),
    (DECIDE_ROUTE, ModelKind::Decision, 1),
];

impl Gateway {
    /// Lists the routes that a provider could join if it were added now. Nothing is sent to the provider.
    pub async fn route_offers(&self, sent: Provider) -> Result<Vec<RouteOffer>> {
        let mut provider = Draft::check(sent)?.provider;
        self.fill_in(presets::of(&provider), &mut provider.models)
            .await?;
        let catalog = self.stored().await?;
        offers(&mut *self.pool.acquire().await?, &catalog, &provider).await
    }
}

/// Appends a provider that has just been written to the `chosen` routes, or else to those that have no warning.
/// It only appends, so an order that someone chose stays.
pub(super) async fn join_routes(
    tx: &mut PgConnection,
    provider: &str,
    chosen: Option<&[String]>,
) -> Result<()> {
    let catalog = Catalog::read(tx).await?;
    let provider = catalog.provider(provider)?;
    let offers = offers(tx, &catalog, provider).await?;
    if let Some(route) = chosen
        .into_iter()
        .flatten()
        .find(|route| offers.iter().all(|offer| offer.route != **route))
    {
        let message = format!(
            "The provider cannot join the route “{route:.64}”. It can join a system route that has room, if it has a model of that kind."
        );
        return Err(Error::invalid("join_routes", message));
    }
    for offer in offers {
        let joins = chosen.map_or(offer.warning.is_none(), |chosen| {
            chosen.contains(&offer.route)
        });
        if joins {
            routes::append(
                tx,
                &offer.route,
                &Entry {
                    provider: provider.name.clone(),
                    model: offer.model,
                },
            )
            .await?;
        }
    }
    Ok(())
}

async fn offers(
    connection: &mut PgConnection,
    catalog: &Catalog,
    provider: &Provider,
) -> Result<Vec<RouteOffer>> {
    let mut offers = Vec::new();
    for (name, kind, max_entries) in JOINABLE {
        let route = catalog.route(name)?;
        let Some(model) = provider.cheapest(kind) else {
            continue;
        };
        if route.chain.len() >= max_entries
            || (kind == ModelKind::Decision && !provider.driver.can_decide())
        {
            continue;
        }
        let warning = match Locality::of_model(provider, &model.id).await {
            Locality::Local => None,
            Locality::Hosted | Locality::Unknown => {
                warning_for_hosted(connection, catalog, route).await?
            }
        };
        offers.push(RouteOffer {
            route: name.to_owned(),
            model: model.id.clone(),
            warning: warning.map(str::to_owned),
        });
    }
    Ok(offers)
}

/// Says what text would start to leave the network if a hosted model joined the route.
async fn warning_for_hosted(
    connection: &mut PgConnection,
    catalog: &Catalog,
    route: &Route,
) -> Result<Option<&'static str>> {
    let warning = match route.name.as_str() {
        DEFAULT_ROUTE => is_all_local(catalog, route).await.then_some(
            "Its models are all local. When they fail, chats would go to this hosted provider.",
        ),
        SUMMARIZE_ROUTE => {
            // This route sees the text of chats, so while it is empty, what counts is where chats go.
            let judged = if route.chain.is_empty() {
                catalog.route(DEFAULT_ROUTE)?
            } else {
                route
            };
            is_all_local(catalog, judged).await.then_some(
                "Only local models see chats now. Their text could go to this hosted provider.",
            )
        }
        EMBEDDING_ROUTE => {
            let has_sources = sqlx::query_scalar!(
                r#"SELECT EXISTS (SELECT FROM sources WHERE stage IS NULL) AS "has!""#
            );
            if has_sources.fetch_one(connection).await? {
                Some("The text of every source would be sent to this hosted provider.")
            } else if is_all_local(catalog, catalog.route(DEFAULT_ROUTE)?).await {
                Some(
                    "Only local models see chats now. Auto and searches would send text to this hosted provider.",
                )
            } else {
                None
            }
        }
        _ => None,
    };
    Ok(warning)
}

/// Whether the route has entries, and none that is in use is known to be hosted.
async fn is_all_local(catalog: &Catalog, route: &Route) -> bool {
    let entries: Vec<_> = route
        .chain
        .iter()
        .filter_map(|entry| catalog.entry(entry))
        .collect();
    let localities = join_all(
        entries
            .iter()
            .map(|(provider, model)| Locality::of_model(provider, &model.id)),
    )
    .await;
    let has_local = localities
        .iter()
        .any(|locality| *locality != Locality::Hosted);
    let mut entries = entries.iter().zip(localities);
    has_local
        && entries
            .all(|((provider, _), locality)| locality != Locality::Hosted || !provider.enabled)
}
