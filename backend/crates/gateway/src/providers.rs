//! Adds, changes and deletes providers. A probe comes first, and a failed one leaves nothing behind.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{Entry, Provider, SECRET_FIELDS, stored_ref};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_store::auth::Caller;
use waypost_store::db;
use waypost_store::secrets::{self, SecretRef};

use super::draft::Draft;
use super::ownership::claimed;
use super::{Catalog, Gateway, joining};

impl Gateway {
    pub async fn providers(&self) -> Result<Vec<Provider>> {
        Ok(self.stored().await?.providers)
    }

    pub async fn provider(&self, name: &str) -> Result<Provider> {
        self.stored().await?.provider(name).cloned()
    }

    /// Without `join_routes`, the provider joins the system routes that are safe for it by default.
    pub async fn add_provider(
        &self,
        by: &Caller,
        sent: Provider,
        join_routes: Option<&[String]>,
        probe: bool,
    ) -> Result<Provider> {
        let draft = Draft::check(claimed(by, None, sent)?)?.with_models()?;
        let name = draft.provider.name.clone();
        if self
            .providers()
            .await?
            .iter()
            .any(|other| other.name.eq_ignore_ascii_case(&name))
        {
            return Err(Error::name_taken("provider", &name));
        }
        if probe {
            self.require_probe(by, &draft).await?;
        }

        let mut tx = db::configure(&self.pool, &by.actor()).await?;
        let provider = self.keep_keys(&mut tx, draft).await?;
        write(&mut tx, None, &provider).await?;
        joining::join_routes(&mut tx, &name, join_routes).await?;
        self.commit(tx).await?;
        self.provider(&name).await
    }

    /// A probe is too slow to hold the lock for, so `edit` is applied once for it and again for the save.
    pub async fn change_provider(
        &self,
        by: &Caller,
        name: &str,
        edit: impl Fn(&Provider) -> Result<Provider>,
        probe: bool,
    ) -> Result<Provider> {
        let edited = |catalog: &Catalog| {
            let saved = catalog.provider(name)?;
            let draft = Draft::check(claimed(by, Some(saved), edit(saved)?)?)?.with_models()?;
            require_routed_models(catalog, saved, &draft.provider)?;
            Ok::<_, Error>((draft.reaches_further_than(saved), draft))
        };
        if let (true, (true, draft)) = (probe, edited(&self.stored().await?)?) {
            self.require_probe(by, &draft).await?;
        }

        let mut tx = db::configure(&self.pool, &by.actor()).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let (_, draft) = edited(&catalog)?;
        let is_mended = !draft.has_access_of(catalog.provider(name)?);
        let provider = self.keep_keys(&mut tx, draft).await?;
        write(&mut tx, Some(name), &provider).await?;
        self.commit(tx).await?;
        if is_mended {
            self.statistics.forget(name);
        }
        self.provider(&provider.name).await
    }

    pub async fn delete_provider(&self, by: &Caller, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, &by.actor()).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let routes = &catalog.provider(name)?.used_by;
        if !routes.is_empty() {
            return Err(Error::in_use(
                &format!("The provider “{name}”"),
                "route",
                routes,
            ));
        }
        sqlx::query!("DELETE FROM providers WHERE name = $1", name)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    /// Stores each pasted key under the draft's ref, or else under a new one that overwrites nothing.
    async fn keep_keys(&self, tx: &mut PgConnection, draft: Draft) -> Result<Provider> {
        let Draft {
            mut provider,
            pasted,
        } = draft;
        let names = SECRET_FIELDS.map(|field| {
            format!(
                "{} {}",
                provider.name,
                field.trim_start_matches("credential")
            )
        });
        for (((given, _), key), name) in provider.secrets_mut().into_iter().zip(pasted).zip(names) {
            let Some(key) = key else { continue };
            let reference = match given {
                Some(reference) => reference.clone(),
                None => unused_ref(tx, &name).await?,
            };
            let reference = SecretRef::parse(&reference).map_err(Error::internal)?;
            self.secrets.write(tx, reference.name(), &key).await?;
            *given = Some(reference.to_string());
        }
        Ok(provider)
    }
}

async fn unused_ref(tx: &mut PgConnection, name: &str) -> sqlx::Result<String> {
    let known = secrets::users(tx).await?;
    Ok((1..)
        .map(|copy| stored_ref(name, copy))
        .find(|reference| !known.contains_key(reference))
        .unwrap_or_default())
}

pub(super) async fn write(
    tx: &mut PgConnection,
    saved_as: Option<&str>,
    provider: &Provider,
) -> Result<()> {
    sqlx::query!(
        "WITH sent AS (SELECT * FROM jsonb_populate_record(NULL::providers, $2)),
              changed AS (UPDATE providers SET (name, driver, base_url, credential_ref, preset, enabled, access_key_id_ref,
                                                session_token_ref, region, worker) = (SELECT * FROM sent)
                          WHERE name = $1)
         INSERT INTO providers SELECT * FROM sent WHERE $1 IS NULL",
        saved_as,
        Json(provider) as _
    )
    .execute(&mut *tx)
    .await
    .on_constraints(|broken| {
        matches!(broken, "providers_pkey" | "providers_name_unique").then(|| Error::name_taken("provider", &provider.name))
    })?;
    Ok(write_models(tx, provider).await?)
}

/// A model that a route holds stays, and stays of its kind.
pub(super) fn require_routed_models(
    catalog: &Catalog,
    saved: &Provider,
    changed: &Provider,
) -> Result<()> {
    for model in saved.models.iter().filter(|model| {
        changed
            .model(&model.id)
            .is_none_or(|new| new.kind != model.kind)
    }) {
        let entry = Entry {
            provider: saved.name.clone(),
            model: model.id.clone(),
        };
        let holding = catalog
            .routes
            .iter()
            .filter(|route| route.chain.contains(&entry));
        let routes: Vec<_> = holding.map(|route| route.name.clone()).collect();
        if !routes.is_empty() {
            return Err(Error::in_use(
                &format!("The {} model “{}”", model.kind, model.id),
                "route",
                &routes,
            )
            .at("models"));
        }
    }
    Ok(())
}

async fn write_models(tx: &mut PgConnection, provider: &Provider) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH sent AS (SELECT * FROM jsonb_populate_recordset(NULL::models, $2) WITH ORDINALITY),
              gone AS (DELETE FROM models WHERE provider = $1 AND id NOT IN (SELECT id FROM sent))
         INSERT INTO models (provider, id, position, kind, input_usd_per_mtok, output_usd_per_mtok,
                             cache_read_usd_per_mtok, cache_write_usd_per_mtok, context_tokens, tiers,
                             max_output_tokens, tools, images)
         SELECT $1, id, ordinality, kind, input_usd_per_mtok, output_usd_per_mtok,
                cache_read_usd_per_mtok, cache_write_usd_per_mtok, context_tokens, tiers, max_output_tokens, tools,
                images FROM sent
         ON CONFLICT ON CONSTRAINT models_pkey DO UPDATE SET
             position = excluded.position, kind = excluded.kind, context_tokens = excluded.context_tokens,
             input_usd_per_mtok = excluded.input_usd_per_mtok, output_usd_per_mtok = excluded.output_usd_per_mtok,
             cache_read_usd_per_mtok = excluded.cache_read_usd_per_mtok,
             cache_write_usd_per_mtok = excluded.cache_write_usd_per_mtok, tiers = excluded.tiers,
             max_output_tokens = excluded.max_output_tokens, tools = excluded.tools, images = excluded.images",
        provider.name,
        Json(&provider.models) as _
    )
    .execute(tx)
    .await?;
    Ok(())
}
