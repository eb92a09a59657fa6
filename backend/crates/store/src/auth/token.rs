//! Random tokens for keys, logins and links. Only their hashes are stored or compared, so neither a
//! row nor a timing gives one away.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use waypost_core::error::{Error, Result};

const RANDOM_BYTES: usize = 32;

/// A new token. Its text goes to its holder, and its hash goes to Postgres.
pub(super) struct Token {
    pub text: String,
    pub hash: TokenHash,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct TokenHash([u8; 32]);

impl Token {
    pub fn generate() -> Result<Self> {
        Self::with_prefix("")
    }

    pub fn with_prefix(prefix: &str) -> Result<Self> {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes).map_err(Error::internal)?;
        let text = format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes));
        let hash = TokenHash::of(&text);
        Ok(Self { text, hash })
    }
}

impl TokenHash {
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
