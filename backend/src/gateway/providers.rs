//! Adds, changes and deletes providers. A probe comes first, and a failed one leaves nothing behind.

use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Entry, Provider};

use super::draft::Draft;
use super::{Catalog, Gateway, routes};
use crate::db;
use crate::error::{Error, OnConstraint, Result};
use crate::secrets::{self, SecretRef};

impl Gateway {
    pub async fn providers(&self) -> Result<Vec<Provider>> {
        Ok(self.stored().await?.providers)
    }

    pub async fn provider(&self, name: &str) -> Result<Provider> {
        self.stored().await?.provider(name).cloned()
    }

    /// `probe_as` is the owner of the probe's run, or `None` to save without one.
    pub async fn add_provider(&self, sent: Provider, probe_as: Option<Uuid>) -> Result<Provider> {
        let draft = Draft::check(sent, &self.presets)?.with_models()?;
        let name = draft.provider.name.clone();
        if self.providers().await?.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
            return Err(Error::name_taken("provider", &name));
        }
        if let Some(owner) = probe_as {
            self.require_probe(owner, &draft).await?;
        }

        let mut tx = db::configure(&self.pool).await?;
        let provider = self.keep_key(&mut tx, draft).await?;
        sqlx::query!(
            "INSERT INTO providers (name, driver, base_url, credential_ref, preset, enabled)
             VALUES ($1, $2, $3, $4, $5, $6)",
            provider.name,
            provider.driver as _,
            provider.base_url,
            provider.credential_ref,
            provider.preset,
            provider.enabled
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|broken| taken(broken, &name))?;
        write_models(&mut tx, &provider).await?;
        routes::bootstrap(&mut tx, &provider).await?;
        self.commit(tx).await?;
        self.provider(&name).await
    }

    /// A probe is too slow to hold the lock for, so `edit` is applied once for it and again for the save.
    pub async fn change_provider(
        &self,
        name: &str,
        edit: impl Fn(&Provider) -> Result<Provider>,
        probe_as: Option<Uuid>,
    ) -> Result<Provider> {
        let edited = |catalog: &Catalog| {
            let saved = catalog.provider(name)?;
            let draft = Draft::check(edit(saved)?, &self.presets)?.with_models()?;
            require_routed_models(catalog, saved, &draft.provider)?;
            Ok::<_, Error>((draft.reaches_further_than(saved), draft))
        };
        if let (Some(owner), (true, draft)) = (probe_as, edited(&self.stored().await?)?) {
            self.require_probe(owner, &draft).await?;
        }

        let mut tx = db::configure(&self.pool).await?;
        let (_, draft) = edited(&Catalog::read(&mut tx).await?)?;
        let provider = self.keep_key(&mut tx, draft).await?;
        sqlx::query!(
            "UPDATE providers SET name = $2, driver = $3, base_url = $4, credential_ref = $5, preset = $6, enabled = $7
             WHERE name = $1",
            name,
            provider.name,
            provider.driver as _,
            provider.base_url,
            provider.credential_ref,
            provider.preset,
            provider.enabled
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|broken| taken(broken, &provider.name))?;
        write_models(&mut tx, &provider).await?;
        self.commit(tx).await?;
        self.provider(&provider.name).await
    }

    pub async fn delete_provider(&self, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let routes = &catalog.provider(name)?.used_by;
        if !routes.is_empty() {
            return Err(Error::in_use(&format!("The provider “{name}”"), "route", routes));
        }
        sqlx::query!("DELETE FROM providers WHERE name = $1", name).execute(&mut *tx).await?;
        self.commit(tx).await
    }

    /// Stores a pasted key under the draft's ref, or else under a new one that overwrites nothing.
    async fn keep_key(&self, tx: &mut PgConnection, draft: Draft) -> Result<Provider> {
        let Draft { mut provider, pasted } = draft;
        let Some(key) = pasted else { return Ok(provider) };
        let reference = match &provider.credential_ref {
            Some(reference) => SecretRef::parse(reference).map_err(Error::internal)?,
            None => {
                let known = secrets::users(tx).await?;
                let (mut reference, mut copy) = (SecretRef::stored_for(&provider.name), 1);
                while known.contains_key(&reference.to_string()) {
                    copy += 1;
                    reference = SecretRef::stored_for(&format!("{} {copy}", provider.name));
                }
                reference
            }
        };
        self.secrets.write(tx, reference.name(), &key).await?;
        provider.credential_ref = Some(reference.to_string());
        Ok(provider)
    }
}

fn taken(broken: &str, name: &str) -> Option<Error> {
    matches!(broken, "providers_pkey" | "providers_name_unique").then(|| Error::name_taken("provider", name))
}

/// A model that a route holds stays, and stays of its kind.
fn require_routed_models(catalog: &Catalog, saved: &Provider, changed: &Provider) -> Result<()> {
    for model in saved.models.iter().filter(|model| changed.model(&model.id).is_none_or(|new| new.kind != model.kind)) {
        let entry = Entry { provider: saved.name.clone(), model: model.id.clone() };
        let holding = catalog.routes.iter().filter(|route| route.chain.contains(&entry));
        let routes: Vec<_> = holding.map(|route| route.name.clone()).collect();
        if !routes.is_empty() {
            return Err(
                Error::in_use(&format!("The {} model “{}”", model.kind, model.id), "route", &routes).at("models")
            );
        }
    }
    Ok(())
}

async fn write_models(tx: &mut PgConnection, provider: &Provider) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH sent AS (SELECT * FROM jsonb_populate_recordset(NULL::models, $2) WITH ORDINALITY),
              gone AS (DELETE FROM models WHERE provider = $1 AND id NOT IN (SELECT id FROM sent))
         INSERT INTO models (provider, id, position, kind, input_usd_per_mtok, output_usd_per_mtok,
                             cache_read_usd_per_mtok, cache_write_usd_per_mtok, context_tokens)
         SELECT $1, id, ordinality, kind, input_usd_per_mtok, output_usd_per_mtok,
                cache_read_usd_per_mtok, cache_write_usd_per_mtok, context_tokens FROM sent
         ON CONFLICT ON CONSTRAINT models_pkey DO UPDATE SET
             position = excluded.position, kind = excluded.kind, context_tokens = excluded.context_tokens,
             input_usd_per_mtok = excluded.input_usd_per_mtok, output_usd_per_mtok = excluded.output_usd_per_mtok,
             cache_read_usd_per_mtok = excluded.cache_read_usd_per_mtok,
             cache_write_usd_per_mtok = excluded.cache_write_usd_per_mtok",
        provider.name,
        Json(&provider.models) as _
    )
    .execute(tx)
    .await?;
    Ok(())
}
