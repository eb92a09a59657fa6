//! Files that go with a message. Each is read as it arrives, and belongs to the chat whose message first takes it.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{Attachment, MAX_ATTACHMENTS, Part};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::{field, prompt};
use waypost_text::extract;

use super::Chats;

/// As base64, it stays under the 5 MB that the strictest provider takes.
pub const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_UNSENT: i64 = 100;
const MAX_NAME_CHARS: usize = 200;

pub struct Content {
    pub name: String,
    /// `None` for a document, whose bytes are its text.
    pub image_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl Chats {
    pub async fn attach(&self, owner: Uuid, name: &str, bytes: &[u8]) -> Result<Attachment> {
        let name = field::excerpt(
            name.rsplit(['/', '\\']).next().unwrap_or_default(),
            MAX_NAME_CHARS,
        );
        if name.is_empty() {
            return Err(field::missing("name"));
        }
        let refusal =
            |kind, why: &str| Error::new(kind, format!("“{name}” cannot be attached. {why}"));
        let (id, image_type) = (Uuid::now_v7(), image_type(bytes));
        let content = match image_type {
            Some(_) if bytes.len() > MAX_IMAGE_BYTES => {
                return Err(refusal(Kind::TooLarge, "An image is at most 3.75 MB."));
            }
            Some(_) => bytes.to_vec(),
            None => extract::text(&name, bytes)
                .await
                .map_err(|why| refusal(Kind::Invalid, &why))?
                .into_bytes(),
        };
        if content.trim_ascii().is_empty() {
            return Err(refusal(Kind::Invalid, "It is empty."));
        } else if image_type.is_none() && content.len() > MAX_TEXT_BYTES {
            return Err(refusal(
                Kind::TooLarge,
                "Its text is larger than 1 MiB. Add it to a source, to be searched.",
            ));
        }
        sqlx::query!(
            "WITH stale AS (DELETE FROM attachments WHERE chat_id IS NULL AND (created_at < now() - interval '7 days'
                                OR id IN (SELECT id FROM attachments WHERE owner_id = $2 AND chat_id IS NULL
                                          ORDER BY id DESC OFFSET $6)))
             INSERT INTO attachments (id, owner_id, name, image_type, content) VALUES ($1, $2, $3, $4, $5)",
            id,
            owner,
            name,
            image_type,
            content,
            MAX_UNSENT
        )
        .execute(&self.pool)
        .await?;
        Ok(Attachment {
            id,
            name,
            is_image: image_type.is_some(),
        })
    }

    pub async fn attachment(&self, owner: Uuid, id: Uuid) -> Result<Content> {
        self.contents(owner, &[id])
            .await?
            .remove(&id)
            .ok_or_else(|| Error::not_found("attachment", id))
    }

    pub(super) async fn contents(
        &self,
        owner: Uuid,
        ids: &[Uuid],
    ) -> Result<HashMap<Uuid, Content>> {
        let rows = sqlx::query!(
            "SELECT id, name, image_type, content FROM attachments WHERE owner_id = $1 AND id = ANY($2)",
            owner,
            ids
        );
        let rows = rows.map(|row| {
            (
                row.id,
                Content {
                    name: row.name,
                    image_type: row.image_type,
                    bytes: row.content,
                },
            )
        });
        Ok(rows.fetch_all(&self.pool).await?.into_iter().collect())
    }
}

impl Content {
    pub(super) fn part(&self, shows_images: bool) -> Part {
        let name = &self.name;
        let fenced = |text: &str| Part::text(format!("{}\n\n", prompt::fence(text)));
        match &self.image_type {
            Some(media_type) if shows_images => Part::Image {
                media_type: media_type.clone(),
                base64: BASE64_STANDARD.encode(&self.bytes),
            },
            Some(_) => fenced(&format!(
                "Attached image: {name}\nIt cannot be shown to you."
            )),
            None => fenced(&format!(
                "Attached file: {name}\n{}",
                String::from_utf8_lossy(&self.bytes)
            )),
        }
    }
}

/// Gives their names, and whether each is an image.
pub(super) async fn claim(
    tx: &mut PgConnection,
    owner: Uuid,
    chat: Uuid,
    ids: &[Uuid],
) -> Result<Vec<Attachment>> {
    if ids.len() > MAX_ATTACHMENTS {
        return Err(Error::invalid(
            "attachments",
            format!("A message takes at most {MAX_ATTACHMENTS} attachments."),
        ));
    }
    let claimed = sqlx::query_as!(
        Attachment,
        r#"UPDATE attachments SET chat_id = $2 WHERE owner_id = $1 AND id = ANY($3) AND coalesce(chat_id, $2) = $2
           RETURNING id, name, image_type IS NOT NULL AS "is_image!""#,
        owner,
        chat,
        ids
    );
    let claimed = claimed.fetch_all(tx).await?;
    match ids
        .iter()
        .find(|id| claimed.iter().all(|one| one.id != **id))
    {
        Some(id) => Err(Error::invalid(
            "attachments",
            format!("The attachment {id} is gone, or in another chat. Attach it again."),
        )),
        None => Ok(claimed),
    }
}

/// By its first bytes, since a provider refuses an image whose type is misnamed. These four are what all of them take.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("image/webp"),
        _ => None,
    }
}
