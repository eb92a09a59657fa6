//! Providers and routes, and the only way to a model: route, then try order, then driver.

mod catalog;
mod draft;
mod drivers;
mod failover;
mod presets;
mod probe;
mod providers;
mod routes;

use std::sync::Arc;

use sqlx::{PgPool, PgTransaction};
use waypost_api::Preset;

use self::catalog::Catalog;
use self::drivers::Drivers;
use self::presets::Presets;
pub use self::routes::{route_of_kind, routes_in};
use crate::config::Deadlines;
use crate::db::{self, Snapshot};
use crate::error::Result;
use crate::runs::Runs;
use crate::secrets::Secrets;

#[derive(Clone)]
pub struct Gateway {
    pool: PgPool,
    secrets: Secrets,
    runs: Runs,
    drivers: Drivers,
    presets: Arc<Presets>,
    catalog: Arc<Snapshot<Catalog>>,
}

impl Gateway {
    pub async fn open(pool: PgPool, secrets: Secrets, runs: Runs, deadlines: Deadlines) -> anyhow::Result<Self> {
        let (drivers, presets) = (Drivers::new(deadlines)?, Arc::new(Presets::built_in()?));
        let gateway = Self { pool, secrets, runs, drivers, presets, catalog: Arc::default() };
        gateway.reload().await?;
        Ok(gateway)
    }

    pub fn presets(&self) -> &[Preset] {
        self.presets.all()
    }

    /// The configuration as it stands in Postgres, read between changes.
    async fn stored(&self) -> sqlx::Result<Catalog> {
        let mut tx = self.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
        Catalog::read(&mut tx).await
    }

    async fn reload(&self) -> sqlx::Result<()> {
        self.secrets.reload().await?;
        self.catalog.reload(self.stored()).await
    }

    /// The next request sees the change.
    async fn commit(&self, tx: PgTransaction<'static>) -> Result<()> {
        let gateway = self.clone();
        db::uninterrupted(async move {
            tx.commit().await?;
            Ok(gateway.reload().await?)
        })
        .await
    }
}
