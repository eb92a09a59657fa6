//! Telegram's Bot API, by long polling.

use serde_json::{Value, json};
use waypost_chat::MAX_IMAGE_BYTES;

use super::{Cause, File, Incoming, Message, Messenger, Trouble, text_in};
use crate::markup::Piece;

const POLL_SECONDS: u64 = 30;
/// What a person can send beside text, photos and documents. Any other field makes a notice, which gets no reply.
const OTHER_CONTENT: [&str; 14] = [
    "animation",
    "audio",
    "checklist",
    "contact",
    "dice",
    "game",
    "location",
    "paid_media",
    "poll",
    "sticker",
    "story",
    "video",
    "video_note",
    "voice",
];

pub struct Poller<'a> {
    messenger: &'a Messenger,
    /// It is never stored: after a silent week, ids begin anew anywhere.
    offset: Option<i64>,
    has_polled: bool,
}

impl<'a> Poller<'a> {
    pub fn new(messenger: &'a Messenger) -> Self {
        Self {
            messenger,
            offset: None,
            has_polled: false,
        }
    }

    /// Acknowledges all that the call before gave. The first does not wait, so that a mended connection shows at once.
    pub async fn next(&mut self) -> Result<Vec<Incoming>, Trouble> {
        let mut asked = json!({"timeout": if self.has_polled { POLL_SECONDS } else { 0 }, "allowed_updates": ["message"]});
        self.offset
            .into_iter()
            .for_each(|offset| asked["offset"] = offset.into());
        let updates = call(self.messenger, "getUpdates", asked).await?;
        let updates = updates
            .as_array()
            .ok_or_else(|| self.messenger.stranger())?;
        (self.offset, self.has_polled) = (
            updates
                .iter()
                .filter_map(|update| update["update_id"].as_i64()?.checked_add(1))
                .max(),
            true,
        );
        Ok(updates.iter().filter_map(incoming).collect())
    }
}

pub async fn me(messenger: &Messenger) -> Result<Value, Trouble> {
    call(messenger, "getMe", json!({})).await
}

/// Markup that Telegram cannot parse fails the whole message, which then goes as plain text.
pub async fn send(messenger: &Messenger, address: i64, piece: &Piece) -> Result<(), Trouble> {
    let plain = json!({"chat_id": address, "text": piece.plain, "link_preview_options": {"is_disabled": true}});
    let mut marked = plain.clone();
    (marked["text"], marked["parse_mode"]) = (piece.marked.as_str().into(), "HTML".into());
    match call(messenger, "sendMessage", marked).await {
        Err(trouble) if trouble.cause == Cause::Refused(400) => {
            call(messenger, "sendMessage", plain).await.map(drop)
        }
        sent => sent.map(drop),
    }
}

pub async fn show_typing(messenger: &Messenger, address: i64) -> Result<(), Trouble> {
    call(
        messenger,
        "sendChatAction",
        json!({"chat_id": address, "action": "typing"}),
    )
    .await
    .map(drop)
}

pub async fn address_of(messenger: &Messenger, file: &str) -> Result<String, Trouble> {
    let found = call(messenger, "getFile", json!({"file_id": file})).await?;
    Ok(format!(
        "{}/file/bot{}/{}",
        messenger.base_url,
        messenger.token.expose(),
        text_in(&found["file_path"])
    ))
}

async fn call(messenger: &Messenger, method: &str, body: Value) -> Result<Value, Trouble> {
    let url = format!(
        "{}/bot{}/{method}",
        messenger.base_url,
        messenger.token.expose()
    );
    let mut reply = messenger.json(messenger.http.post(url).json(&body)).await?;
    if reply["ok"] == true {
        Ok(reply["result"].take())
    } else {
        Err(messenger.stranger())
    }
}

/// `None` for anything but a person's message in a private chat.
fn incoming(update: &Value) -> Option<Incoming> {
    let sent = Some(&update["message"])
        .filter(|sent| sent["chat"]["type"] == "private" && sent["from"]["is_bot"] != true)?;
    let file = |name: &str, file: &Value| {
        Some(File {
            name: name.to_owned(),
            place: Some(text_in(file.get("file_id")?))?,
        })
    };
    let fitting = sent["photo"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|size| size["file_size"].as_u64() <= Some(MAX_IMAGE_BYTES as u64));
    let photo = fitting
        .max_by_key(|size| size["width"].as_u64())
        .and_then(|largest| file("Photo.jpg", largest));
    let document = file(
        &sent["document"]
            .get("file_name")
            .map_or("Document".to_owned(), text_in),
        &sent["document"],
    );
    let text = text_in(sent.get("text").unwrap_or(&sent["caption"]));
    // A command that was tapped in a list has the bot's name behind it.
    let text = match text.split_once('@') {
        Some((command, rest))
            if command
                .strip_prefix('/')
                .is_some_and(|word| word.chars().all(char::is_alphabetic)) =>
        {
            [
                command,
                rest.trim_start_matches(|c: char| !c.is_whitespace()),
            ]
            .concat()
        }
        _ => text,
    };
    let message = Message {
        text,
        files: photo.into_iter().chain(document).collect(),
        album: sent.get("media_group_id").map(text_in),
        is_forwarded: sent.get("forward_origin").is_some(),
    };
    let is_unsupported = OTHER_CONTENT.iter().any(|field| sent.get(field).is_some());
    (is_unsupported || !message.text.is_empty() || !message.files.is_empty()).then_some(Incoming {
        number: update["update_id"].as_i64()?,
        account: sent["from"]["id"].as_i64()?,
        account_name: text_in(
            sent["from"]
                .get("username")
                .unwrap_or(&sent["from"]["first_name"]),
        ),
        address: sent["chat"]["id"].as_i64()?,
        is_unsupported,
        message,
    })
}
