//! Issues and redeems link codes. A person gets a code on the web and sends it to a bot, which
//! proves that the messenger account is theirs. Only a code's hash is stored.

use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::LinkCode;
use waypost_core::error::{Error, Result};
use waypost_core::field::excerpt;

use crate::messenger::Incoming;
use crate::service::Channels;

const LIFETIME_MINUTES: i32 = 15;
const PREFIX: &str = "WP";
/// The alphabet leaves out I, L, O and U. Twelve of its letters carry 60 bits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CODE_LETTERS: usize = 12;
const GROUP_LETTERS: usize = 4;
/// A message of this many bytes or more is never taken for a code.
const TOO_LONG_BYTES: usize = 40;
const MAX_ACCOUNT_NAME_CHARS: usize = 100;

pub(crate) enum Redemption {
    /// The sender's account has been linked to the person of this name.
    Linked { user_name: String },
    /// The code is unknown, has been used or has expired.
    Invalid,
}

impl Channels {
    /// Issues a code for a person, in place of any that they had.
    pub async fn link_code(&self, user: Uuid) -> Result<LinkCode> {
        let letters = random_letters()?;
        let expires_at = sqlx::query_scalar!(
            "INSERT INTO link_codes (user_id, code_hash, expires_at)
             VALUES ($1, $2, now() + make_interval(mins => $3))
             ON CONFLICT ON CONSTRAINT link_codes_pkey DO UPDATE
             SET code_hash = $2, expires_at = excluded.expires_at
             RETURNING expires_at",
            user,
            &Sha256::digest(&letters)[..],
            LIFETIME_MINUTES
        )
        .fetch_one(&self.pool)
        .await?;

        let mut code = PREFIX.to_owned();
        for start in (0..CODE_LETTERS).step_by(GROUP_LETTERS) {
            code += "-";
            code += &letters[start..start + GROUP_LETTERS];
        }
        Ok(LinkCode { code, expires_at })
    }
}

fn random_letters() -> Result<String> {
    let mut bytes = [0; CODE_LETTERS];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    let to_letter = |byte: u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
    Ok(bytes.into_iter().map(to_letter).collect())
}

/// Returns the letters of a code if the message is one, however it was typed or copied.
pub(crate) fn parse_code(text: &str) -> Option<String> {
    let text = text.trim();
    let without_command = text
        .strip_prefix("/start")
        .or(text.strip_prefix("/link"))
        .unwrap_or(text);
    let code = without_command.trim_start_matches([' ', '`', '"', '“']);
    let (prefix, rest) = code.split_at_checked(PREFIX.len())?;
    if code.len() >= TOO_LONG_BYTES || !prefix.eq_ignore_ascii_case(PREFIX) {
        return None;
    }

    let mut letters = String::new();
    for group in rest.split(|c: char| !c.is_alphanumeric()) {
        if group.len() % GROUP_LETTERS != 0 {
            return None;
        }
        letters.extend(group.chars().map(normalize_letter));
    }
    let is_in_alphabet = letters.bytes().all(|letter| ALPHABET.contains(&letter));
    (is_in_alphabet && letters.len() == CODE_LETTERS).then_some(letters)
}

/// Ignores case, and reads the letters that look like digits as those digits.
fn normalize_letter(letter: char) -> char {
    match letter.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    }
}

/// Uses up a code, and links the sender's account to the person whose code it was.
pub(crate) async fn redeem_code(
    tx: &mut PgConnection,
    channel: Uuid,
    sender: &Incoming,
    letters: &str,
) -> sqlx::Result<Redemption> {
    let user = sqlx::query!(
        "DELETE FROM link_codes USING users
         WHERE id = user_id AND enabled AND code_hash = $1 AND expires_at > now()
         RETURNING id, name",
        &Sha256::digest(letters)[..]
    )
    .fetch_optional(&mut *tx)
    .await?;
    let Some(user) = user else {
        return Ok(Redemption::Invalid);
    };

    // An account that passes to another person takes neither the chat nor the replies with it.
    sqlx::query!(
        "DELETE FROM links WHERE (channel_id, account) = ($1, $2) AND user_id <> $3",
        channel,
        sender.account,
        user.id
    )
    .execute(&mut *tx)
    .await?;

    sqlx::query_scalar!(
        "INSERT INTO links (id, channel_id, user_id, account, address, account_name, last_number)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT ON CONSTRAINT links_account_once DO UPDATE SET address = $5, account_name = $6
         RETURNING id",
        Uuid::now_v7(),
        channel,
        user.id,
        sender.account,
        sender.address,
        excerpt(&sender.account_name, MAX_ACCOUNT_NAME_CHARS),
        sender.number
    )
    .fetch_one(tx)
    .await?;
    Ok(Redemption::Linked {
        user_name: user.name,
    })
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
            assert_eq!(parse_code(sent).as_deref(), Some("01ABCDEFGH23"), "{sent}");
        }
        for sent in [
            "WP-01AB-CDEF",
            "wp admin is broke",
            "XP-01AB-CDEF-GH23",
            "é",
            "",
        ] {
            assert_eq!(parse_code(sent), None, "{sent}");
        }
    }
}
