//! The price catalogue: what is known of vendors' models, for the prices and limits that nobody typed.

mod announced;
mod download;
mod litellm;

use chrono::{NaiveDate, Utc};
use serde_json::{Map, Value};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use waypost_api::{Catalogue, Model, Preset, Usd};
use waypost_core::error::Result;
use waypost_store::db::{self, Actor};

pub use self::download::download;
use self::litellm::Listed;
pub use self::litellm::{extract, per_million};
use super::{Gateway, presets};

pub const MAX_CATALOGUE_BYTES: usize = 32 << 20;

/// The catalogue's entries for some model ids.
pub struct Listing(Vec<(String, Model)>);

impl Listing {
    pub async fn read(connection: &mut PgConnection, ids: Vec<String>) -> sqlx::Result<Self> {
        let rows = sqlx::query!(
            r#"SELECT vendor, model AS "model: Json<Model>" FROM listed_models WHERE id = ANY($1)
               ORDER BY listed_on DESC, vendor DESC"#,
            &ids
        );
        let today = Utc::now().date_naive();
        let entries = rows.fetch_all(connection).await?.into_iter().map(|row| {
            let model = announced::priced_on(today, &row.vendor, row.model.0);
            (row.vendor, model)
        });
        Ok(Self(entries.collect()))
    }

    /// A brand takes its own entries. An endpoint of no known brand takes any with the model's exact id.
    pub fn fill(&self, preset: Option<&Preset>, models: &mut [Model]) {
        let brand = preset.and_then(|preset| preset.vendor.as_ref());
        for model in models {
            let listed = if let Some(preset) = preset.filter(|preset| preset.free) {
                let is_paid = preset
                    .quirks
                    .paid_suffix
                    .as_ref()
                    .is_some_and(|suffix| model.id.ends_with(suffix));
                let (id, price) = (model.id.clone(), Some(Usd::ZERO));
                (!is_paid).then(|| Model {
                    id,
                    input_usd_per_mtok: price,
                    output_usd_per_mtok: price,
                    ..Model::default()
                })
            } else {
                let of_brand = self.0.iter().filter(|(vendor, _)| {
                    brand.is_none_or(|brand| brand == vendor || vendor.is_empty())
                });
                of_brand
                    .map(|(_, listed)| listed)
                    .find(|listed| listed.id == model.id)
                    .cloned()
            };
            if let Some(listed) = listed {
                *model = std::mem::take(model).filled_from(listed);
            }
        }
    }
}

impl Gateway {
    pub async fn import_prices(
        &self,
        by: &Actor,
        catalogue: &Map<String, Value>,
    ) -> Result<Catalogue> {
        let imported = import(&self.pool, by, catalogue).await?;
        self.reload().await?;
        Ok(imported)
    }

    pub async fn catalogue(&self) -> Result<Catalogue> {
        let summary = sqlx::query_as!(
            Catalogue,
            r#"SELECT count(*) AS "models!", max(listed_on) AS "date!" FROM listed_models"#
        );
        Ok(summary.fetch_one(&self.pool).await?)
    }

    pub(super) async fn fill_in(
        &self,
        preset: Option<&Preset>,
        models: &mut [Model],
    ) -> sqlx::Result<()> {
        let ids = models.iter().map(|model| model.id.clone()).collect();
        Listing::read(&mut *self.pool.acquire().await?, ids)
            .await?
            .fill(preset, models);
        Ok(())
    }

    pub(super) async fn listed_chat_models(&self, vendor: &str) -> sqlx::Result<Vec<Model>> {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM listed_models WHERE vendor = $1 AND model->>'kind' = 'chat' ORDER BY 1",
            vendor
        );
        Ok(ids
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(Model::named)
            .collect())
    }
}

/// Replaces the entries that `catalogue` has, and keeps the others. Gives what it had.
pub async fn import(
    pool: &PgPool,
    by: &Actor,
    catalogue: &Map<String, Value>,
) -> Result<Catalogue> {
    let (listed, date) = (litellm::read(catalogue)?, Utc::now().date_naive());
    write(pool, &listed, date, Some(by)).await?;
    Ok(Catalogue {
        models: listed.len() as i64,
        date,
    })
}

/// An entry that was imported after this release's extract was made stays as it is.
pub(super) async fn install_built_in(pool: &PgPool) -> anyhow::Result<()> {
    let catalogue: Map<String, Value> =
        serde_json::from_str(include_str!("../../../../../config/prices.json"))?;
    let mut listed = litellm::read(&catalogue)?;
    for preset in presets::all() {
        for model in preset
            .models
            .iter()
            .filter(|model| model.input_usd_per_mtok.is_some())
        {
            listed.retain(|other| other.model.id != model.id);
            listed.push(Listed {
                vendor: preset.vendor.clone().unwrap_or_default(),
                model: model.clone(),
            });
        }
    }
    let date = serde_json::from_value(catalogue["extract"]["date"].clone())?;
    Ok(write(pool, &listed, date, None).await?)
}

/// An entry that names no vendor stands for every one with its id. Prices are replaced as a set, and other facts are
/// kept where the new entry is silent. Only a person's import replaces a newer entry.
async fn write(
    pool: &PgPool,
    listed: &[Listed],
    date: NaiveDate,
    by: Option<&Actor>,
) -> sqlx::Result<()> {
    let mut tx = db::configure(pool, by).await?;
    sqlx::query!(
        "INSERT INTO listed_models AS old (id, vendor, listed_on, model)
         SELECT DISTINCT ON (1, 2) sent.model->>'id', coalesce(known.vendor, sent.vendor), $2::date, sent.model
         FROM jsonb_to_recordset($1) AS sent (vendor text, model jsonb)
         LEFT JOIN listed_models known ON sent.vendor = '' AND known.id = sent.model->>'id'
         ORDER BY 1, 2, sent.vendor DESC
         ON CONFLICT ON CONSTRAINT listed_models_pkey DO UPDATE SET listed_on = $2,
             model = (old.model - array['output_usd_per_mtok', 'cache_read_usd_per_mtok', 'cache_write_usd_per_mtok'])
                 || jsonb_strip_nulls(excluded.model)
         WHERE $3 OR old.listed_on < $2",
        Json(listed) as _,
        date,
        by.is_some()
    )
    .execute(&mut *tx)
    .await?;
    tx.commit().await
}
