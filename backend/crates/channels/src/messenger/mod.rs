//! The two messengers behind one face. Telegram's addresses hold the token, so no error keeps its address, and a
//! messenger's own words get into one only scrubbed.

mod discord;
mod telegram;

use std::time::Duration;

use reqwest::{RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use waypost_api::{ChannelKind, MAX_FILE_BYTES};
use waypost_core::error::Error;
use waypost_core::field::{excerpt, storable};
use waypost_store::secrets::Secret;

use super::markup::Piece;

/// Longer than a long poll.
const PATIENCE: Duration = Duration::from_secs(45);
/// The first wait after a failure, and the longest that doubling makes it.
const BACK_OFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const LONGEST_RETRY_AFTER: f64 = 86_400.0;

pub struct Messenger {
    http: reqwest::Client,
    kind: ChannelKind,
    base_url: String,
    token: Secret,
}

pub struct Identity {
    pub id: String,
    pub name: String,
}

/// A direct message from a person.
pub struct Incoming {
    /// The same if it comes again.
    pub number: i64,
    pub account: i64,
    pub account_name: String,
    pub address: i64,
    pub is_unsupported: bool,
    pub message: Message,
}

/// As the inbox keeps it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub text: String,
    pub files: Vec<File>,
    pub album: Option<String>,
    pub is_forwarded: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    /// Telegram's id for it, or its address at Discord.
    place: String,
}

pub enum Receiver<'a> {
    Telegram(telegram::Poller<'a>),
    Discord(Box<discord::Gateway>),
}

pub enum Received {
    /// None, if it only shows that the connection is well.
    Messages(Vec<Incoming>),
    /// Messages may have been sent while there was no connection.
    Gap,
}

#[derive(Debug)]
pub struct Trouble {
    pub cause: Cause,
    pub message: String,
    retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    Token,
    /// Another program takes the bot's messages.
    Rival,
    /// With this status, and it would be again.
    Refused(u16),
    Passing,
}

pub fn client() -> reqwest::Result<reqwest::Client> {
    // Discord refuses a request whose agent has another form.
    let agent = concat!("DiscordBot (waypost, ", env!("CARGO_PKG_VERSION"), ")");
    let client = reqwest::Client::builder()
        .user_agent(agent)
        .redirect(reqwest::redirect::Policy::none());
    client
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(PATIENCE)
        .build()
}

impl Messenger {
    pub fn new(
        http: reqwest::Client,
        kind: ChannelKind,
        base_url: String,
        token: Secret,
    ) -> Result<Self, Trouble> {
        let typed = token.expose();
        let bare = typed
            .strip_prefix(if kind == ChannelKind::Telegram {
                "bot"
            } else {
                "Bot "
            })
            .unwrap_or(typed);
        let token = Secret::new(bare).ok().filter(|_| {
            bare.chars()
                .all(|c| c.is_ascii_alphanumeric() || ":_-.".contains(c))
        });
        let token = token.ok_or_else(|| {
            Trouble::new(
                Cause::Token,
                "The token holds a space, or another character that no bot's token has.",
            )
        })?;
        Ok(Self {
            http,
            kind,
            base_url,
            token,
        })
    }

    pub async fn identify(&self) -> Result<Identity, Trouble> {
        let me = match self.kind {
            ChannelKind::Telegram => telegram::me(self).await?,
            ChannelKind::Discord => discord::me(self).await?,
        };
        let id = id_in(&me["id"]).ok_or_else(|| self.stranger())?;
        Ok(Identity {
            id: id.to_string(),
            name: excerpt(&text_in(&me["username"]), 100),
        })
    }

    pub async fn receiver(&self) -> Result<Receiver<'_>, Trouble> {
        Ok(match self.kind {
            ChannelKind::Telegram => Receiver::Telegram(telegram::Poller::new(self)),
            ChannelKind::Discord => {
                Receiver::Discord(Box::new(discord::Gateway::connect(self).await?))
            }
        })
    }

    /// After a [`Received::Gap`]. Telegram has none, as it keeps what was not acknowledged.
    pub async fn missed(&self, address: i64, after: i64) -> Result<Vec<Incoming>, Trouble> {
        discord::missed(self, address, after).await
    }

    pub async fn send(&self, address: i64, piece: &Piece) -> Result<(), Trouble> {
        match self.kind {
            ChannelKind::Telegram => telegram::send(self, address, piece).await,
            ChannelKind::Discord => discord::send(self, address, piece).await,
        }
    }

    pub async fn show_typing(&self, address: i64) -> Result<(), Trouble> {
        match self.kind {
            ChannelKind::Telegram => telegram::show_typing(self, address).await,
            ChannelKind::Discord => discord::show_typing(self, address).await,
        }
    }

    pub async fn download(&self, file: &File) -> Result<Vec<u8>, Trouble> {
        let url = match self.kind {
            ChannelKind::Telegram => telegram::address_of(self, &file.place).await?,
            ChannelKind::Discord => file.place.clone(),
        };
        self.body(self.accepted(self.http.get(url)).await?).await
    }

    /// Null for an empty reply.
    async fn json(&self, request: RequestBuilder) -> Result<Value, Trouble> {
        let body = self.body(self.accepted(request).await?).await?;
        if body.is_empty() {
            Ok(Value::Null)
        } else {
            serde_json::from_slice(&body).map_err(|_| self.stranger())
        }
    }

    async fn accepted(&self, request: RequestBuilder) -> Result<Response, Trouble> {
        let response = request
            .send()
            .await
            .map_err(|error| self.unreachable(error))?;
        let status = response.status().as_u16();
        if response.status().is_success() {
            return Ok(response);
        }
        let header = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let reply: Value = serde_json::from_slice(&self.body(response).await?).unwrap_or_default();
        let said = excerpt(
            &self.token.scrub(
                reply["description"]
                    .as_str()
                    .or(reply["message"].as_str())
                    .unwrap_or("no reason given"),
            ),
            200,
        );
        let (brand, is_telegram) = (self.kind.brand(), self.kind == ChannelKind::Telegram);
        let (cause, what) = match status {
            401 => (Cause::Token, format!("{brand} does not know the token")),
            // That is its answer to a token of the wrong form.
            404 if is_telegram && reply["ok"] == false => {
                (Cause::Token, format!("{brand} does not know the token"))
            }
            409 if is_telegram => (
                Cause::Rival,
                "Another program is polling with this token, or the bot has a webhook".to_owned(),
            ),
            429 => (Cause::Passing, format!("{brand} is limiting requests")),
            400..500 => (
                Cause::Refused(status),
                format!("{brand} refused the request"),
            ),
            _ => (Cause::Passing, format!("{brand} reported an error")),
        };
        let seconds = reply["parameters"]["retry_after"]
            .as_f64()
            .or(reply["retry_after"].as_f64())
            .or(header);
        let retry_after = seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.min(LONGEST_RETRY_AFTER)).ok());
        Err(Trouble {
            cause,
            message: format!("{what} ({status}: {}).", said.trim_end_matches('.')),
            retry_after,
        })
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Trouble> {
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| self.unreachable(error))?
        {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_FILE_BYTES {
                return Err(Trouble::new(
                    Cause::Refused(413),
                    format!("It is larger than {} MiB.", MAX_FILE_BYTES >> 20),
                ));
            }
        }
        Ok(body)
    }

    fn unreachable(&self, error: reqwest::Error) -> Trouble {
        let cause = anyhow::Error::from(error.without_url())
            .root_cause()
            .to_string();
        Trouble::new(
            Cause::Passing,
            format!(
                "{} could not be reached: {}.",
                self.kind.brand(),
                self.token.scrub(&cause)
            ),
        )
    }

    fn stranger(&self) -> Trouble {
        Trouble::new(
            Cause::Passing,
            format!(
                "What answered at the base URL is not {}'s API.",
                self.kind.brand()
            ),
        )
    }
}

impl Receiver<'_> {
    pub async fn next(&mut self) -> Result<Received, Trouble> {
        match self {
            Self::Telegram(poller) => poller.next().await.map(Received::Messages),
            Self::Discord(gateway) => gateway.next().await,
        }
    }
}

impl Trouble {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            retry_after: None,
        }
    }

    /// Before the next try, after this many `earlier` failures in a row.
    pub fn wait(&self, earlier: u32) -> Duration {
        self.retry_after
            .unwrap_or((BACK_OFF.0 * (1 << earlier.min(8))).min(BACK_OFF.1))
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::new(Cause::Passing, error.message)
    }
}

/// Discord writes its ids as strings.
fn id_in(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn text_in(value: &Value) -> String {
    storable(value.as_str().unwrap_or_default())
}
