//! Adds, changes and deletes channels. The messenger is asked about a token before that is saved.

use sqlx::{PgConnection, PgPool};
use uuid::Uuid;
use waypost_api::{Bot, Channel, ChannelKind};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_store::db::{self, Actor, Change};
use waypost_store::secrets::SecretRef;

use super::Channels;
use super::messenger::{Cause, Identity, Messenger, Trouble};

const MAX_CHANNELS: usize = 20;

/// How one channel's messenger is reached.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub id: Uuid,
    pub kind: ChannelKind,
    pub base_url: String,
    pub credential_ref: String,
}

impl Channels {
    pub async fn list(&self) -> Result<Vec<Channel>> {
        Ok(read(&mut *self.pool.acquire().await?)
            .await?
            .into_iter()
            .map(|(_, channel)| channel)
            .collect())
    }

    pub async fn get(&self, name: &str) -> Result<Channel> {
        Ok(find(&mut *self.pool.acquire().await?, name).await?.1)
    }

    /// Those that can be written to.
    pub async fn bots(&self) -> Result<Vec<Bot>> {
        let enabled = self
            .list()
            .await?
            .into_iter()
            .filter(|channel| channel.enabled);
        Ok(enabled
            .map(
                |Channel {
                     name,
                     kind,
                     bot_name,
                     ..
                 }| Bot {
                    channel: name,
                    kind,
                    bot_name,
                },
            )
            .collect())
    }

    pub async fn add(&self, by: &Actor, sent: Channel, validate: bool) -> Result<Channel> {
        let (channel, access) = checked(Uuid::now_v7(), sent)?;
        let identity = if validate {
            Some(self.validate(&access).await?)
        } else {
            None
        };
        let mut tx = db::configure(&self.pool, by).await?;
        if read(&mut tx).await?.len() >= MAX_CHANNELS {
            return Err(Error::conflict(format!(
                "There can be at most {MAX_CHANNELS} channels."
            )));
        }
        self.save(tx, channel, access, identity).await
    }

    /// Asking the messenger is too slow to hold the lock for, so `edit` is applied once for that and again for the save.
    pub async fn change(
        &self,
        by: &Actor,
        name: &str,
        edit: impl Fn(&Channel) -> Result<Channel>,
        validate: bool,
    ) -> Result<Channel> {
        let edited = |(id, saved): (Uuid, Channel)| match checked(id, edit(&saved)?)? {
            (channel, _) if channel.kind != saved.kind => Err(Error::invalid(
                "kind",
                "A channel keeps its messenger. Add another for that one.",
            )),
            (channel, access) => Ok((access != checked(id, saved)?.1, channel, access)),
        };
        let saved = find(&mut *self.pool.acquire().await?, name).await?;
        let (is_elsewhere, _, access) = edited(saved)?;
        let identity = if validate && is_elsewhere {
            Some(self.validate(&access).await?)
        } else {
            None
        };
        let mut tx = db::configure(&self.pool, by).await?;
        let (_, channel, access) = edited(find(&mut tx, name).await?)?;
        self.save(tx, channel, access, identity).await
    }

    /// Its links go with it, and their chats stay.
    pub async fn delete(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        let (id, _) = find(&mut tx, name).await?;
        sqlx::query!("DELETE FROM channels WHERE id = $1", id)
            .execute(&mut *tx)
            .await?;
        self.commit(tx).await
    }

    /// The token is looked up each time, so that a new one takes effect by itself.
    pub(super) async fn messenger(&self, access: &Access) -> Result<Messenger, Trouble> {
        let token = self
            .secrets
            .resolve(&access.credential_ref)
            .await
            .map_err(|why| Trouble::new(Cause::Token, why))?;
        Messenger::new(
            self.http.clone(),
            access.kind,
            access.base_url.clone(),
            token,
        )
    }

    async fn validate(&self, access: &Access) -> Result<Identity> {
        let identity = async { self.messenger(access).await?.identify().await };
        identity.await.map_err(|trouble| {
            Error::invalid(
                if trouble.cause == Cause::Token {
                    "credential_ref"
                } else {
                    "base_url"
                },
                trouble.message,
            )
        })
    }

    async fn save(
        &self,
        mut tx: Change,
        channel: Channel,
        access: Access,
        identity: Option<Identity>,
    ) -> Result<Channel> {
        sqlx::query!(
            "INSERT INTO channels (id, name, kind, base_url, credential_ref, enabled) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT ON CONSTRAINT channels_pkey DO UPDATE SET name = $2, base_url = $4, credential_ref = $5, enabled = $6",
            access.id,
            channel.name,
            access.kind as _,
            access.base_url,
            access.credential_ref,
            channel.enabled
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|broken| Some(if broken == "channels_bot_once" { taken() } else { Error::name_taken("channel", &channel.name) }))?;
        if let Some(identity) = identity {
            note_identity(&mut tx, access.id, &identity).await?;
        }
        self.commit(tx).await?;
        self.get(&channel.name).await
    }

    async fn commit(&self, change: Change) -> Result<()> {
        // The replica that leads hears of it.
        Ok(change.commit().await?)
    }
}

/// Another bot has none of the last one's conversations, so their links go.
pub(super) async fn note_identity(
    connection: &mut PgConnection,
    channel: Uuid,
    identity: &Identity,
) -> Result<()> {
    sqlx::query!(
        "WITH outdated AS (DELETE FROM links USING channels c WHERE c.id = $1 AND channel_id = $1 AND bot_id <> $2)
         UPDATE channels SET bot_id = $2, bot_name = $3 WHERE id = $1",
        channel,
        identity.id,
        identity.name
    )
    .execute(connection)
    .await
    .on_constraints(|_| Some(taken()))?;
    Ok(())
}

pub(super) async fn enabled(pool: &PgPool) -> sqlx::Result<Vec<Access>> {
    sqlx::query_as!(
        Access,
        r#"SELECT id, kind AS "kind: ChannelKind", base_url, credential_ref FROM channels WHERE enabled"#
    )
    .fetch_all(pool)
    .await
}

async fn read(connection: &mut PgConnection) -> sqlx::Result<Vec<(Uuid, Channel)>> {
    let rows = sqlx::query!(
        r#"SELECT id, to_jsonb(c) || jsonb_build_object('links', (SELECT count(*) FROM links WHERE channel_id = c.id))
                      AS "channel!: sqlx::types::Json<Channel>"
           FROM channels c ORDER BY lower(name)"#
    );
    rows.map(|row| (row.id, row.channel.0))
        .fetch_all(connection)
        .await
}

async fn find(connection: &mut PgConnection, name: &str) -> Result<(Uuid, Channel)> {
    read(connection)
        .await?
        .into_iter()
        .find(|(_, channel)| channel.name == name)
        .ok_or_else(|| Error::not_found("channel", name))
}

fn checked(id: Uuid, mut sent: Channel) -> Result<(Channel, Access)> {
    sent.name = field::name(&sent.name, &[])?;
    let credential_ref = SecretRef::of_field("credential_ref", Some(&sent.credential_ref))?;
    let credential_ref =
        credential_ref.ok_or_else(|| Error::invalid("credential_ref", "Give the bot's token."))?;
    let typed = sent
        .base_url
        .as_deref()
        .filter(|typed| !typed.trim().is_empty())
        .unwrap_or(sent.kind.usual_url());
    let url = field::web_address("base_url", typed)?;
    // An error never repeats the address, in which people may have left the token.
    if url.query().or(url.fragment()).is_some() || url.path().contains(':') {
        return Err(Error::invalid(
            "base_url",
            "The base URL cannot hold the token, a ? or a #.",
        ));
    }
    let base_url = url
        .as_str()
        .trim_end_matches('/')
        .trim_end_matches("/bot")
        .to_owned();
    let kind = sent.kind;
    Ok((
        sent,
        Access {
            id,
            kind,
            base_url,
            credential_ref,
        },
    ))
}

fn taken() -> Error {
    Error::conflict("Another channel has this bot already.").at("credential_ref")
}
