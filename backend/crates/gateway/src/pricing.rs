//! Puts the price catalogue to use: imports it, and fills in models and presets from it.

use serde_json::{Map, Value};
use waypost_api::{Catalogue, Model, Preset};
use waypost_core::error::Result;
use waypost_store::db::Actor;

use crate::presets;
use crate::prices::{self, Listing};
use crate::state::Gateway;

impl Gateway {
    pub async fn import_prices(
        &self,
        by: &Actor,
        catalogue: &Map<String, Value>,
    ) -> Result<Catalogue> {
        let imported = prices::import(&self.pool, by, catalogue).await?;
        self.reload().await?;
        Ok(imported)
    }

    /// Returns the size and the date of the price catalogue.
    pub async fn price_catalogue(&self) -> Result<Catalogue> {
        Ok(prices::summary(&self.pool).await?)
    }

    /// Returns the presets with their models' listed prices, and with those of their usual refs
    /// that resolve on this server.
    pub async fn presets(&self) -> Result<Vec<Preset>> {
        let mut offered = Vec::new();
        for built_in in presets::all() {
            let mut preset = built_in.clone();
            preset.models = built_in
                .models
                .iter()
                .map(|model| Model::named(model.id.clone()))
                .collect();
            self.fill_from_catalogue(Some(built_in), &mut preset.models)
                .await?;
            for reference in built_in.credential_ref.iter().chain(&built_in.signing_refs) {
                if self.secrets.resolve(reference).await.is_ok() {
                    preset.found.push(reference.clone());
                }
            }
            offered.push(preset);
        }
        Ok(offered)
    }

    /// Fills in the prices and limits that nobody typed.
    pub(crate) async fn fill_from_catalogue(
        &self,
        preset: Option<&Preset>,
        models: &mut [Model],
    ) -> sqlx::Result<()> {
        let ids = models.iter().map(|model| model.id.clone()).collect();
        let mut connection = self.pool.acquire().await?;
        let listing = Listing::read(&mut connection, ids).await?;
        listing.fill(preset, models);
        Ok(())
    }
}
