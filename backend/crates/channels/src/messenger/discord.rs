//! Discord's direct messages. Twilight keeps the gateway's connection; the few other requests are plain HTTP.

use futures_util::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use twilight_gateway::error::ReceiveMessageErrorType;
use twilight_gateway::{ConfigBuilder, Intents, Message as Frame, Shard, ShardId};

use super::{Cause, File, Incoming, Message, Messenger, Received, Trouble, id_in, text_in};
use crate::markup::Piece;

const SUPPRESS_EMBEDS: u32 = 1 << 2;
const PAGE: usize = 100;
/// An ordinary message, and a reply. The other types are notices.
const WRITTEN: [u64; 2] = [0, 19];
const BAD_TOKEN: u16 = 4004;

pub struct Gateway(Shard);

impl Gateway {
    pub async fn connect(messenger: &Messenger) -> Result<Self, Trouble> {
        let found = messenger
            .json(request(messenger, Method::GET, "gateway/bot"))
            .await?;
        // Discord resets the token of a bot that begins too many sessions in a day.
        let limit = &found["session_start_limit"];
        if limit["remaining"] == 0 {
            let retry_after = limit["reset_after"]
                .as_u64()
                .map(std::time::Duration::from_millis);
            return Err(Trouble {
                retry_after,
                ..Trouble::new(
                    Cause::Passing,
                    "The bot has used up today's connections to Discord.",
                )
            });
        }
        let url = found["url"]
            .as_str()
            .filter(|url| url.starts_with("ws") && url.parse::<axum::http::Uri>().is_ok());
        let url = url
            .ok_or_else(|| messenger.stranger())?
            .trim_end_matches('/')
            .to_owned();
        let config = ConfigBuilder::new(
            messenger.token.expose().to_owned(),
            Intents::DIRECT_MESSAGES,
        )
        .proxy_url(url);
        Ok(Self(Shard::with_config(ShardId::ONE, config.build())))
    }

    /// The shard resumes a dropped connection by itself, and Discord then replays what it missed.
    pub async fn next(&mut self) -> Result<Received, Trouble> {
        let mut closed_with = None;
        loop {
            let event: Value = match self.0.next().await {
                Some(Ok(Frame::Text(event))) => serde_json::from_str(&event).unwrap_or_default(),
                Some(Ok(Frame::Close(frame))) => {
                    closed_with = frame.map(|frame| frame.code);
                    continue;
                }
                Some(Err(error)) if matches!(error.kind(), ReceiveMessageErrorType::Reconnect) => {
                    return Err(Trouble::new(
                        Cause::Passing,
                        "Discord's gateway could not be reached.",
                    ));
                }
                Some(Err(_)) => continue,
                None if closed_with == Some(BAD_TOKEN) => {
                    return Err(Trouble::new(
                        Cause::Token,
                        "Discord does not know the token.",
                    ));
                }
                None => {
                    let message = format!(
                        "Discord's gateway turned the bot away, with the code {}.",
                        closed_with.unwrap_or_default()
                    );
                    return Err(Trouble::new(Cause::Passing, message));
                }
            };
            match event["t"].as_str() {
                Some("READY") => return Ok(Received::Gap),
                Some("MESSAGE_CREATE") => {
                    return Ok(Received::Messages(
                        incoming(&event["d"]).into_iter().collect(),
                    ));
                }
                _ => {}
            }
        }
    }
}

pub async fn me(messenger: &Messenger) -> Result<Value, Trouble> {
    messenger
        .json(request(messenger, Method::GET, "users/@me"))
        .await
}

/// Oldest first. A conversation that is closed to the bot has none.
pub async fn missed(
    messenger: &Messenger,
    address: i64,
    mut after: i64,
) -> Result<Vec<Incoming>, Trouble> {
    let mut all = Vec::new();
    loop {
        let path = format!("channels/{address}/messages?after={after}&limit={PAGE}");
        let page = match messenger.json(request(messenger, Method::GET, &path)).await {
            Err(trouble) if matches!(trouble.cause, Cause::Refused(_)) => Value::Null,
            page => page?,
        };
        let page = page.as_array().map_or(&[][..], Vec::as_slice);
        all.extend(page.iter().filter_map(incoming));
        match page
            .iter()
            .filter_map(|message| id_in(&message["id"]))
            .max()
        {
            Some(newest) if page.len() == PAGE && newest > after => after = newest,
            _ => break,
        }
    }
    all.sort_by_key(|one| one.number);
    Ok(all)
}

pub async fn send(messenger: &Messenger, address: i64, piece: &Piece) -> Result<(), Trouble> {
    let body = json!({"content": piece.marked, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
    messenger
        .json(
            request(
                messenger,
                Method::POST,
                &format!("channels/{address}/messages"),
            )
            .json(&body),
        )
        .await
        .map(drop)
}

pub async fn show_typing(messenger: &Messenger, address: i64) -> Result<(), Trouble> {
    messenger
        .json(
            request(
                messenger,
                Method::POST,
                &format!("channels/{address}/typing"),
            )
            .header("content-length", 0),
        )
        .await
        .map(drop)
}

fn request(messenger: &Messenger, method: Method, path: &str) -> RequestBuilder {
    messenger
        .http
        .request(method, format!("{}/{path}", messenger.base_url))
        .header("authorization", format!("Bot {}", messenger.token.expose()))
}

/// `None` for anything but a person's direct message.
fn incoming(sent: &Value) -> Option<Incoming> {
    if !sent["guild_id"].is_null()
        || sent["author"]["bot"] == true
        || !WRITTEN.contains(&sent["type"].as_u64().unwrap_or(0))
    {
        return None;
    }
    let forwarded = sent.pointer("/message_snapshots/0/message");
    let content = forwarded.unwrap_or(sent);
    let attached = content["attachments"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let plays = |file: &Value| {
        ["audio/", "video/"]
            .iter()
            .any(|kind| text_in(&file["content_type"]).starts_with(kind))
    };
    let files: Vec<_> = attached
        .iter()
        .map(|file| File {
            name: text_in(&file["filename"]),
            place: text_in(&file["url"]),
        })
        .collect();
    let text = text_in(&content["content"]);
    Some(Incoming {
        number: id_in(&sent["id"])?,
        account: id_in(&sent["author"]["id"])?,
        account_name: text_in(&sent["author"]["username"]),
        address: id_in(&sent["channel_id"])?,
        is_unsupported: attached.iter().any(plays) || (text.trim().is_empty() && files.is_empty()),
        message: Message {
            text,
            files,
            album: None,
            is_forwarded: forwarded.is_some(),
        },
    })
}
