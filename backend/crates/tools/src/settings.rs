//! The cap on calls, the search engine, and the private hosts that may be fetched.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{SearchEngine, ToolSettings};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor};
use waypost_store::secrets::SecretRef;

use super::{Tools, web};

const MAX_CALLS: usize = 100;
const MAX_PRIVATE_HOSTS: usize = 100;

impl Tools {
    pub async fn settings(&self) -> Result<ToolSettings> {
        Ok(read(&mut *self.pool.acquire().await?).await?)
    }

    /// A new engine is tried first. That is too slow to hold the lock for, so `edit` is applied twice.
    pub async fn change_settings(
        &self,
        by: &Actor,
        edit: impl Fn(&ToolSettings) -> Result<ToolSettings>,
        validate: bool,
    ) -> Result<ToolSettings> {
        let saved = self.settings().await?;
        let new = checked(edit(&saved)?)?;
        let engine = |of: &ToolSettings| {
            (
                of.search_engine,
                of.search_url.clone(),
                of.credential_ref.clone(),
            )
        };
        if validate && new.search_engine.is_some() && engine(&new) != engine(&saved) {
            let field = if new.search_engine == Some(SearchEngine::Brave) {
                "credential_ref"
            } else {
                "search_url"
            };
            self.search_web(&new, "weather")
                .await
                .map_err(|why| Error::invalid(field, why))?;
        }
        let mut tx = db::configure(&self.pool, by).await?;
        let settings = checked(edit(&read(&mut tx).await?)?)?;
        sqlx::query!(
            "UPDATE tool_settings SET settings = $1",
            Json(&settings) as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(settings)
    }
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<ToolSettings> {
    let settings = sqlx::query_scalar!(
        r#"SELECT settings AS "settings: Json<ToolSettings>" FROM tool_settings"#
    );
    Ok(settings.fetch_one(connection).await?.0)
}

fn checked(mut sent: ToolSettings) -> Result<ToolSettings> {
    if !(1..=MAX_CALLS).contains(&sent.max_calls) {
        return Err(Error::invalid(
            "max_calls",
            format!("A message may have 1 to {MAX_CALLS} tool calls."),
        ));
    }
    sent.credential_ref = SecretRef::of_field("credential_ref", sent.credential_ref.as_deref())?;
    let typed = sent.search_url.filter(|typed| !typed.trim().is_empty());
    sent.search_url = typed
        .map(|typed| field::web_address("search_url", &typed))
        .transpose()?
        .map(String::from);
    match sent.search_engine {
        Some(SearchEngine::Searxng) if sent.search_url.is_none() => {
            return Err(field::missing("search_url"));
        }
        Some(SearchEngine::Brave) if sent.credential_ref.is_none() => {
            return Err(field::missing("credential_ref"));
        }
        _ => {}
    }
    sent.private_hosts.retain(|typed| !typed.trim().is_empty());
    if sent.private_hosts.len() > MAX_PRIVATE_HOSTS {
        return Err(Error::invalid(
            "private_hosts",
            format!("List at most {MAX_PRIVATE_HOSTS} hosts."),
        ));
    }
    for host in &mut sent.private_hosts {
        *host = web::host_and_port(host).ok_or_else(|| {
            let message = format!(
                "“{}” is not like wiki.lan or 10.0.0.5:8080.",
                field::excerpt(host, 64)
            );
            Error::invalid("private_hosts", message)
        })?;
    }
    Ok(sent)
}
