//! Adds, changes and deletes providers. A probe comes first, and a failed one leaves nothing
//! behind.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{Entry, Provider, SECRET_FIELDS, Worker, WorkerLogin, suggest_stored_ref};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::save_options::ConnectionTest;
use waypost_store::auth::Caller;
use waypost_store::db;
use waypost_store::secrets::{self, SecretRef};

use crate::catalog::Catalog;
use crate::draft::Draft;
use crate::joining;
use crate::state::Gateway;

impl Gateway {
    pub async fn providers(&self) -> Result<Vec<Provider>> {
        Ok(self.read_catalog().await?.providers)
    }

    pub async fn provider(&self, name: &str) -> Result<Provider> {
        self.read_catalog().await?.provider(name).cloned()
    }

    /// Without `join_routes`, the provider joins the system routes that are safe for it by default.
    pub async fn add_provider(
        &self,
        by: &Caller,
        sent: Provider,
        join_routes: Option<&[String]>,
        test: ConnectionTest,
    ) -> Result<Provider> {
        let draft = Draft::for_saving(by, None, sent)?;
        let name = draft.provider.name.clone();
        let others = self.providers().await?;
        if others
            .iter()
            .any(|other| other.name.eq_ignore_ascii_case(&name))
        {
            return Err(Error::name_taken("provider", &name));
        }
        if test == ConnectionTest::Run {
            self.require_probe(by, &draft).await?;
        }

        let mut tx = db::begin_change(&self.pool, &by.actor()).await?;
        let provider = self.store_pasted_keys(&mut tx, draft).await?;
        write(&mut tx, None, &provider).await?;
        joining::join_routes(&mut tx, &name, join_routes).await?;
        self.commit(tx).await?;
        self.provider(&name).await
    }

    /// A probe is too slow to hold the lock for, so `edit` is applied once for the probe and again
    /// for the save.
    pub async fn change_provider(
        &self,
        by: &Caller,
        name: &str,
        edit: impl Fn(&Provider) -> Result<Provider>,
        test: ConnectionTest,
    ) -> Result<Provider> {
        let apply_edit = |catalog: &Catalog| -> Result<Draft> {
            let saved = catalog.provider(name)?;
            let draft = Draft::for_saving(by, Some(saved), edit(saved)?)?;
            require_routed_models(catalog, saved, &draft.provider)?;
            Ok(draft)
        };
        let catalog = self.read_catalog().await?;
        let draft = apply_edit(&catalog)?;
        if test == ConnectionTest::Run && draft.needs_probe(catalog.provider(name)?) {
            self.require_probe(by, &draft).await?;
        }

        let mut tx = db::begin_change(&self.pool, &by.actor()).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let draft = apply_edit(&catalog)?;
        let changes_connection = draft.changes_connection(catalog.provider(name)?);
        let provider = self.store_pasted_keys(&mut tx, draft).await?;
        write(&mut tx, Some(name), &provider).await?;
        self.commit(tx).await?;
        if changes_connection {
            self.statistics.forget(name);
        }
        self.provider(&provider.name).await
    }

    pub async fn delete_provider(&self, by: &Caller, name: &str) -> Result<()> {
        let mut tx = db::begin_change(&self.pool, &by.actor()).await?;
        let catalog = Catalog::read(&mut tx).await?;
        let routes = &catalog.provider(name)?.used_by;
        if !routes.is_empty() {
            let subject = format!("The provider “{name}”");
            return Err(Error::in_use(&subject, "route", routes));
        }
        sqlx::query!("DELETE FROM providers WHERE name = $1", name)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    /// Returns the command with which the caller signs a `claude-code` provider in.
    pub fn worker_login(&self, by: &Caller) -> WorkerLogin {
        let program = Worker::default().program;
        WorkerLogin {
            command: self.drivers.workers.sign_in_command(by.id, &program),
        }
    }

    /// Checks that a worker's sandbox can be made on this machine. An error says why it cannot.
    pub async fn try_sandbox(&self) -> Result<(), String> {
        let result = self.drivers.workers.try_sandbox().await;
        result.map_err(|fault| fault.to_string())
    }

    /// Stores each pasted key under the draft's ref, or else under a new one that overwrites
    /// nothing. Returns the provider with those refs.
    async fn store_pasted_keys(&self, tx: &mut PgConnection, draft: Draft) -> Result<Provider> {
        let mut provider = draft.provider;
        let provider_name = provider.name.clone();
        for (index, (reference, _)) in provider.secrets_mut().into_iter().enumerate() {
            let Some(key) = draft.pasted.slots()[index] else {
                continue;
            };
            let chosen_ref = match reference {
                Some(given) => given.clone(),
                None => {
                    // The main key is named after the provider alone.
                    let suffix = SECRET_FIELDS[index].trim_start_matches("credential");
                    unused_ref(tx, &format!("{provider_name} {suffix}")).await?
                }
            };
            let chosen_ref = SecretRef::parse(&chosen_ref).map_err(Error::internal)?;
            self.secrets.write(tx, chosen_ref.name(), key).await?;
            *reference = Some(chosen_ref.to_string());
        }
        Ok(provider)
    }
}

async fn unused_ref(tx: &mut PgConnection, name: &str) -> sqlx::Result<String> {
    let known = secrets::users(tx).await?;
    let mut copy = 1;
    while known.contains_key(&suggest_stored_ref(name, copy)) {
        copy += 1;
    }
    Ok(suggest_stored_ref(name, copy))
}

/// Checks that each model which a route holds is still there, and is still of its kind.
pub fn require_routed_models(
    catalog: &Catalog,
    saved: &Provider,
    changed: &Provider,
) -> Result<()> {
    for model in &saved.models {
        let new_kind = changed.model(&model.id).map(|model| model.kind);
        if new_kind == Some(model.kind) {
            continue;
        }
        let entry = Entry {
            provider: saved.name.clone(),
            model: model.id.clone(),
        };
        let routes: Vec<_> = catalog
            .routes
            .iter()
            .filter(|route| route.chain.contains(&entry))
            .map(|route| route.name.clone())
            .collect();
        if !routes.is_empty() {
            let subject = format!("The {} model “{}”", model.kind, model.id);
            return Err(Error::in_use(&subject, "route", &routes).at("models"));
        }
    }
    Ok(())
}

/// Inserts the provider, or updates the one that is saved under `saved_name`.
pub async fn write(
    tx: &mut PgConnection,
    saved_name: Option<&str>,
    provider: &Provider,
) -> Result<()> {
    sqlx::query!(
        "WITH sent AS (
             SELECT name, driver, base_url, credential_ref, preset, enabled,
                    access_key_id_ref, session_token_ref, region, worker
             FROM jsonb_populate_record(NULL::providers, $2)),
         changed AS (
             UPDATE providers
             SET (name, driver, base_url, credential_ref, preset, enabled,
                  access_key_id_ref, session_token_ref, region, worker) = (SELECT * FROM sent)
             WHERE name = $1)
         INSERT INTO providers
             (name, driver, base_url, credential_ref, preset, enabled,
              access_key_id_ref, session_token_ref, region, worker)
         SELECT * FROM sent WHERE $1 IS NULL",
        saved_name,
        Json(provider) as _
    )
    .execute(&mut *tx)
    .await
    .on_constraints(|constraint| match constraint {
        "providers_pkey" | "providers_name_unique" => {
            Some(Error::name_taken("provider", &provider.name))
        }
        _ => None,
    })?;
    write_models(tx, provider).await?;
    Ok(())
}

async fn write_models(tx: &mut PgConnection, provider: &Provider) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH sent AS (
             SELECT * FROM jsonb_populate_recordset(NULL::models, $2) WITH ORDINALITY),
         removed AS (
             DELETE FROM models
             WHERE provider = $1 AND id NOT IN (SELECT id FROM sent))
         INSERT INTO models
             (provider, id, position, kind, input_usd_per_mtok, output_usd_per_mtok,
              cache_read_usd_per_mtok, cache_write_usd_per_mtok,
              context_tokens, tiers, max_output_tokens, tools, images)
         SELECT $1, id, ordinality, kind, input_usd_per_mtok, output_usd_per_mtok,
                cache_read_usd_per_mtok, cache_write_usd_per_mtok,
                context_tokens, tiers, max_output_tokens, tools, images
         FROM sent
         ON CONFLICT ON CONSTRAINT models_pkey DO UPDATE
         SET position = excluded.position,
             kind = excluded.kind,
             context_tokens = excluded.context_tokens,
             input_usd_per_mtok = excluded.input_usd_per_mtok,
             output_usd_per_mtok = excluded.output_usd_per_mtok,
             cache_read_usd_per_mtok = excluded.cache_read_usd_per_mtok,
             cache_write_usd_per_mtok = excluded.cache_write_usd_per_mtok,
             tiers = excluded.tiers,
             max_output_tokens = excluded.max_output_tokens,
             tools = excluded.tools,
             images = excluded.images",
        provider.name,
        Json(&provider.models) as _
    )
    .execute(tx)
    .await?;
    Ok(())
}
