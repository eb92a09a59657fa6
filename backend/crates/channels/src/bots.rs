//! Adds, changes and deletes channels. A channel is one bot at one messenger. Committing a change
//! is enough for the replica that leads to hear of it.

use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;
use waypost_api::{Bot, Channel, ChannelKind};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;
use waypost_core::save_options::ConnectionTest;
use waypost_store::db::{self, Actor, Change};
use waypost_store::secrets::SecretRef;

use crate::messenger::{ErrorKind, Identity, MessengerError};
use crate::service::{BotConfig, Channels};

const MAX_CHANNELS: usize = 20;

struct SavedChannel {
    id: Uuid,
    channel: Channel,
}

/// A channel's settings after they have been checked, in the form in which they are stored.
struct ValidChannel {
    name: String,
    enabled: bool,
    bot: BotConfig,
}

impl Channels {
    pub async fn list(&self) -> Result<Vec<Channel>> {
        let mut connection = self.pool.acquire().await?;
        let channels = read_channels(&mut connection).await?;
        Ok(channels.into_iter().map(|saved| saved.channel).collect())
    }

    pub async fn get(&self, name: &str) -> Result<Channel> {
        let mut connection = self.pool.acquire().await?;
        let saved = find_channel(&mut connection, name).await?;
        Ok(saved.channel)
    }

    /// Returns the bots that people can write to, which are those of the enabled channels.
    pub async fn bots(&self) -> Result<Vec<Bot>> {
        let mut bots = Vec::new();
        for channel in self.list().await? {
            if channel.enabled {
                bots.push(Bot {
                    channel: channel.name,
                    kind: channel.kind,
                    bot_name: channel.bot_name,
                });
            }
        }
        Ok(bots)
    }

    /// Adds a channel. The connection test asks the messenger about its token.
    pub async fn add(
        &self,
        actor: &Actor,
        channel: Channel,
        test: ConnectionTest,
    ) -> Result<Channel> {
        let channel = validate_channel(Uuid::now_v7(), &channel)?;
        let identity = if test == ConnectionTest::Run {
            Some(self.identify(&channel.bot).await?)
        } else {
            None
        };

        let mut tx = db::begin_change(&self.pool, actor).await?;
        if read_channels(&mut tx).await?.len() >= MAX_CHANNELS {
            let message = format!("There can be at most {MAX_CHANNELS} channels.");
            return Err(Error::conflict(message));
        }
        self.save_channel(tx, channel, identity).await
    }

    /// Changes a channel. The connection test asks the messenger about a new token or address.
    /// That is too slow to hold the configuration lock for, so `edit` is applied twice.
    pub async fn change(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl Fn(&Channel) -> Result<Channel>,
        test: ConnectionTest,
    ) -> Result<Channel> {
        let saved = find_channel(&mut *self.pool.acquire().await?, name).await?;
        let edited = validate_edit(&saved, &edit(&saved.channel)?)?;
        let before = validate_channel(saved.id, &saved.channel)?;
        let identity = if test == ConnectionTest::Run && edited.bot != before.bot {
            Some(self.identify(&edited.bot).await?)
        } else {
            None
        };

        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = find_channel(&mut tx, name).await?;
        let edited = validate_edit(&saved, &edit(&saved.channel)?)?;
        self.save_channel(tx, edited, identity).await
    }

    /// Deletes a channel with its links. Their chats are kept.
    pub async fn delete(&self, actor: &Actor, name: &str) -> Result<()> {
        let mut tx = db::begin_change(&self.pool, actor).await?;
        let saved = find_channel(&mut tx, name).await?;
        sqlx::query!("DELETE FROM channels WHERE id = $1", saved.id)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(())
    }

    /// Asks the messenger whose token this is.
    async fn identify(&self, bot: &BotConfig) -> Result<Identity> {
        let messenger = self.messenger(bot).await.map_err(to_field_error)?;
        messenger.identify().await.map_err(to_field_error)
    }

    async fn save_channel(
        &self,
        mut tx: Change,
        channel: ValidChannel,
        identity: Option<Identity>,
    ) -> Result<Channel> {
        let bot = &channel.bot;
        sqlx::query!(
            "INSERT INTO channels (id, name, kind, base_url, credential_ref, enabled)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT ON CONSTRAINT channels_pkey DO UPDATE
             SET name = $2, base_url = $4, credential_ref = $5, enabled = $6",
            bot.id,
            channel.name,
            bot.kind as _,
            bot.base_url,
            bot.credential_ref,
            channel.enabled
        )
        .execute(&mut *tx)
        .await
        .on_constraints(|constraint| match constraint {
            "channels_bot_once" => Some(bot_taken()),
            _ => Some(Error::name_taken("channel", &channel.name)),
        })?;

        if let Some(identity) = identity {
            save_identity(&mut tx, bot.id, &identity).await?;
        }
        tx.commit().await?;
        self.get(&channel.name).await
    }
}

/// Saves which bot a channel's token belongs to. If that is another bot than before, the channel's
/// links are deleted, because the new bot has none of the old one's conversations.
pub(crate) async fn save_identity(
    connection: &mut PgConnection,
    channel: Uuid,
    identity: &Identity,
) -> Result<()> {
    sqlx::query!(
        "WITH outdated AS (DELETE FROM links USING channels c
                           WHERE c.id = $1 AND channel_id = $1 AND bot_id <> $2)
         UPDATE channels SET bot_id = $2, bot_name = $3 WHERE id = $1",
        channel,
        identity.id,
        identity.name
    )
    .execute(connection)
    .await
    .on_constraints(|_| Some(bot_taken()))?;
    Ok(())
}

pub(crate) async fn enabled_bots(pool: &PgPool) -> sqlx::Result<Vec<BotConfig>> {
    sqlx::query_as!(
        BotConfig,
        r#"SELECT id, kind AS "kind: ChannelKind", base_url, credential_ref FROM channels
           WHERE enabled"#
    )
    .fetch_all(pool)
    .await
}

async fn read_channels(connection: &mut PgConnection) -> sqlx::Result<Vec<SavedChannel>> {
    sqlx::query!(
        r#"SELECT id, to_jsonb(c) || jsonb_build_object('links',
                          (SELECT count(*) FROM links WHERE channel_id = c.id))
                      AS "channel!: Json<Channel>"
           FROM channels c ORDER BY lower(name)"#
    )
    .map(|row| SavedChannel {
        id: row.id,
        channel: row.channel.0,
    })
    .fetch_all(connection)
    .await
}

async fn find_channel(connection: &mut PgConnection, name: &str) -> Result<SavedChannel> {
    read_channels(connection)
        .await?
        .into_iter()
        .find(|saved| saved.channel.name == name)
        .ok_or_else(|| Error::not_found("channel", name))
}

fn validate_edit(saved: &SavedChannel, edited: &Channel) -> Result<ValidChannel> {
    let valid = validate_channel(saved.id, edited)?;
    if edited.kind != saved.channel.kind {
        let message = "A channel keeps its messenger. Add another for that one.";
        return Err(Error::invalid("kind", message));
    }
    Ok(valid)
}

fn validate_channel(id: Uuid, channel: &Channel) -> Result<ValidChannel> {
    let name = field::name(&channel.name, &[])?;
    let credential_ref = SecretRef::of_field("credential_ref", Some(&channel.credential_ref))?
        .ok_or_else(|| Error::invalid("credential_ref", "Give the bot's token."))?;
    let base_url = match channel.base_url.as_deref() {
        Some(url) if !url.trim().is_empty() => url,
        _ => channel.kind.official_url(),
    };

    Ok(ValidChannel {
        name,
        enabled: channel.enabled,
        bot: BotConfig {
            id,
            kind: channel.kind,
            base_url: validate_base_url(base_url)?,
            credential_ref,
        },
    })
}

fn validate_base_url(typed: &str) -> Result<String> {
    let url = field::web_address("base_url", typed)?;
    // A Telegram token has a colon in it. The error does not repeat the URL, which may hold one.
    if url.query().is_some() || url.fragment().is_some() || url.path().contains(':') {
        let message = "The base URL cannot hold the token, a ? or a #.";
        return Err(Error::invalid("base_url", message));
    }
    let base_url = url.as_str().trim_end_matches('/').trim_end_matches("/bot");
    Ok(base_url.to_owned())
}

fn to_field_error(error: MessengerError) -> Error {
    let field = match error.kind {
        ErrorKind::BadToken => "credential_ref",
        _ => "base_url",
    };
    Error::invalid(field, error.message)
}

fn bot_taken() -> Error {
    Error::conflict("Another channel has this bot already.").at("credential_ref")
}
