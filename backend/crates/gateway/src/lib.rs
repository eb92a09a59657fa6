//! Providers and routes, and the only way to a model: route, then try order, then driver.

mod attempt;
mod catalog;
mod decide;
mod declared;
mod draft;
mod drivers;
mod estimate;
mod failover;
mod joining;
mod judge;
mod locality;
mod ownership;
mod plan;
mod presets;
pub mod prices;
mod probe;
mod providers;
mod request;
mod routes;
pub mod scoring;

use std::sync::Arc;

use sqlx::PgPool;
use waypost_api::{Model, Preset};
use waypost_core::config::Config;
use waypost_core::error::Result;
use waypost_ledger::Statistics;
use waypost_runs::Runs;
use waypost_store::db::{Change, Snapshot};
use waypost_store::secrets::Secrets;

use self::catalog::Catalog;
pub use self::decide::{ANY_DECISION_MODEL, Answered, Decider};
pub use self::declared::{declare, declared, remove_routes};
use self::drivers::Drivers;
pub use self::judge::Patience;
pub use self::request::{Request, Texts};
pub use self::routes::{put_first, route_of_kind, routes_in};

#[derive(Clone)]
pub struct Gateway {
    pool: PgPool,
    secrets: Secrets,
    runs: Runs,
    drivers: Drivers,
    statistics: Statistics,
    catalog: Arc<Snapshot<Catalog>>,
    habits: Arc<judge::Habits>,
}

impl Gateway {
    pub async fn open(
        pool: PgPool,
        secrets: Secrets,
        runs: Runs,
        statistics: Statistics,
        config: &Config,
    ) -> anyhow::Result<Self> {
        prices::install_built_in(&pool).await?;
        let (drivers, (catalog, habits)) = (
            Drivers::new(
                config.deadlines,
                config.data_dir().unwrap_or_default().join("workers"),
            )?,
            Default::default(),
        );
        let gateway = Self {
            pool,
            secrets,
            runs,
            drivers,
            statistics,
            catalog,
            habits,
        };
        gateway.reload().await?;
        Ok(gateway)
    }

    /// With their models' listed prices, and with the usual refs that resolve here.
    pub async fn presets(&self) -> Result<Vec<Preset>> {
        let mut offered = Vec::new();
        for built_in in presets::all() {
            let mut preset = built_in.clone();
            preset.models = built_in
                .models
                .iter()
                .map(|model| Model::named(model.id.clone()))
                .collect();
            self.fill_in(Some(built_in), &mut preset.models).await?;
            for reference in built_in.credential_ref.iter().chain(&built_in.signing_refs) {
                preset.found.extend(
                    self.secrets
                        .resolve(reference)
                        .await
                        .ok()
                        .map(|_| reference.clone()),
                );
            }
            offered.push(preset);
        }
        Ok(offered)
    }

    /// The configuration as it stands in Postgres, read between changes.
    async fn stored(&self) -> sqlx::Result<Catalog> {
        let mut tx = self
            .pool
            .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            .await?;
        Catalog::read(&mut tx).await
    }

    pub async fn reload(&self) -> sqlx::Result<()> {
        self.secrets.reload().await?;
        let before = self.catalog.get();
        self.catalog.reload(self.stored()).await?;
        // A provider that is reached in another way begins with a clean record, whichever replica changed it.
        for provider in &self.catalog.get().providers {
            if before
                .provider(&provider.name)
                .is_ok_and(|old| !draft::is_reached_alike(old, provider))
            {
                self.statistics.forget(&provider.name);
            }
        }
        Ok(())
    }

    /// For a change to providers or routes, so that the next request sees it.
    pub async fn commit(&self, change: Change) -> Result<()> {
        let gateway = self.clone();
        change
            .commit_and(async move { gateway.reload().await })
            .await
    }
}
