//! The accounts that people have linked, and the codes that link them.

use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::{ChannelKind, Link, LinkCode, LinkSettings};
use waypost_core::error::{Error, Result};
use waypost_core::field::excerpt;

use super::Channels;
use super::bots::Access;
use super::messenger::Incoming;

const CODE_MINUTES: i32 = 15;
const PREFIX: &str = "WP";
/// Without I, L, O and U. Twelve of them are 60 bits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CODE_LETTERS: usize = 12;

/// A link, with all that it takes to answer on it.
pub(super) struct Line {
    pub id: Uuid,
    pub user: Uuid,
    pub address: i64,
    pub receipts: bool,
    pub channel: String,
    pub access: Access,
}

impl Channels {
    /// It takes the place of any earlier one.
    pub async fn link_code(&self, user: Uuid) -> Result<LinkCode> {
        let mut bytes = [0; CODE_LETTERS];
        getrandom::fill(&mut bytes).map_err(Error::internal)?;
        let letters: String = bytes
            .iter()
            .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
            .collect();
        let expires_at = sqlx::query_scalar!(
            "INSERT INTO link_codes VALUES ($1, $2, now() + make_interval(mins => $3))
             ON CONFLICT ON CONSTRAINT link_codes_pkey DO UPDATE SET code_hash = $2, expires_at = excluded.expires_at
             RETURNING expires_at",
            user,
            &Sha256::digest(&letters)[..],
            CODE_MINUTES
        );
        let code = format!(
            "{PREFIX}-{}-{}-{}",
            &letters[..4],
            &letters[4..8],
            &letters[8..]
        );
        Ok(LinkCode {
            code,
            expires_at: expires_at.fetch_one(&self.pool).await?,
        })
    }

    pub async fn links(&self, user: Uuid) -> Result<Vec<Link>> {
        let links = sqlx::query_as!(
            Link,
            "SELECT l.id, name AS channel, account_name, chat_id, receipts, l.problem, linked_at
             FROM links l JOIN channels c ON c.id = channel_id WHERE user_id = $1 ORDER BY l.id",
            user
        );
        Ok(links.fetch_all(&self.pool).await?)
    }

    pub async fn change_link(
        &self,
        user: Uuid,
        id: Uuid,
        edit: impl FnOnce(&LinkSettings) -> Result<LinkSettings>,
    ) -> Result<Link> {
        let saved = self
            .links(user)
            .await?
            .into_iter()
            .find(|link| link.id == id)
            .ok_or_else(|| Error::not_found("link", id))?;
        let LinkSettings { receipts } = edit(&LinkSettings {
            receipts: saved.receipts,
        })?;
        sqlx::query!("UPDATE links SET receipts = $2 WHERE id = $1", id, receipts)
            .execute(&self.pool)
            .await?;
        Ok(Link { receipts, ..saved })
    }

    /// Its chat stays.
    pub async fn unlink(&self, user: Uuid, id: Uuid) -> Result<()> {
        let deleted = sqlx::query!(
            "DELETE FROM links WHERE id = $1 AND user_id = $2 RETURNING id",
            id,
            user
        );
        deleted
            .fetch_optional(&self.pool)
            .await?
            .map(drop)
            .ok_or_else(|| Error::not_found("link", id))
    }

    pub(super) async fn line(&self, id: Uuid) -> Result<Option<Line>> {
        let row = sqlx::query!(
            r#"SELECT user_id, address, receipts, name, channel_id, kind AS "kind: ChannelKind", base_url, credential_ref
               FROM links l JOIN channels c ON c.id = channel_id WHERE l.id = $1"#,
            id
        );
        Ok(row.fetch_optional(&self.pool).await?.map(|row| {
            let access = Access {
                id: row.channel_id,
                kind: row.kind,
                base_url: row.base_url,
                credential_ref: row.credential_ref,
            };
            Line {
                id,
                user: row.user_id,
                address: row.address,
                receipts: row.receipts,
                channel: row.name,
                access,
            }
        }))
    }
}

/// The letters of a message that is a code, however it was typed or copied.
pub(super) fn code_in(text: &str) -> Option<String> {
    let text = text.trim();
    let code = ["/start", "/link"]
        .iter()
        .find_map(|command| text.strip_prefix(command))
        .unwrap_or(text)
        .trim_start_matches([' ', '`', '"', '“']);
    let (prefix, rest) = code
        .split_at_checked(PREFIX.len())
        .filter(|_| code.len() < 40)?;
    let meant = |c: char| match c.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    };
    let groups: Vec<_> = rest
        .split(|c: char| !c.is_alphanumeric())
        .filter(|group| !group.is_empty())
        .collect();
    let letters: String = groups.concat().chars().map(meant).collect();
    let is_code = letters.len() == CODE_LETTERS
        && groups.iter().all(|group| group.len() % 4 == 0)
        && letters.bytes().all(|letter| ALPHABET.contains(&letter));
    (prefix.eq_ignore_ascii_case(PREFIX) && is_code).then_some(letters)
}

/// Uses the code up. Gives the sender's link, and the name of the person whose it now is.
pub(super) async fn redeem(
    tx: &mut PgConnection,
    channel: Uuid,
    from: &Incoming,
    letters: &str,
) -> sqlx::Result<Option<(Uuid, String)>> {
    let user = sqlx::query!(
        "DELETE FROM link_codes USING users WHERE id = user_id AND enabled AND code_hash = $1 AND expires_at > now() RETURNING id, name",
        &Sha256::digest(letters)[..]
    );
    let Some(user) = user.fetch_optional(&mut *tx).await? else {
        return Ok(None);
    };
    // An account that passes to another person takes neither the chat nor the replies with it.
    sqlx::query!(
        "DELETE FROM links WHERE (channel_id, account) = ($1, $2) AND user_id <> $3",
        channel,
        from.account,
        user.id
    )
    .execute(&mut *tx)
    .await?;
    let link = sqlx::query_scalar!(
        "INSERT INTO links (id, channel_id, user_id, account, address, account_name, last_number) VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT ON CONSTRAINT links_account_once DO UPDATE SET address = $5, account_name = $6 RETURNING id",
        Uuid::now_v7(),
        channel,
        user.id,
        from.account,
        from.address,
        excerpt(&from.account_name, 100),
        from.number
    );
    Ok(Some((link.fetch_one(tx).await?, user.name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_known_as_people_send_it() {
        for sent in [
            "WP-01AB-CDEF-GH23",
            " wp-olab-cdef-gh23.\n",
            "/start WP-01AB-CDEF-GH23",
            "`WP 01AB CDEF GH23`",
            "WP01ABCDEFGH23",
            "WP–01AB–CDEF–GH23",
        ] {
            assert_eq!(code_in(sent).as_deref(), Some("01ABCDEFGH23"), "{sent}");
        }
        for sent in [
            "WP-01AB-CDEF",
            "wp admin is broke",
            "XP-01AB-CDEF-GH23",
            "é",
            "",
        ] {
            assert_eq!(code_in(sent), None, "{sent}");
        }
    }
}
