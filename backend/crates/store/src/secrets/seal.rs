//! The key that encrypts stored secrets, from its variable or from the data folder.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Generate, Key, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use waypost_core::config::{self, Config};
use waypost_core::error::{Error, Result};

use super::Secret;

const VARIABLE: &str = "WAYPOST_SECRET_KEY";
const FILE: &str = "secret.key";

pub struct SealingKey {
    cipher: XChaCha20Poly1305,
    /// Tells two keys apart, and nothing else about them.
    pub mark: i32,
    pub(super) file: Option<PathBuf>,
}

pub struct Sealed {
    pub nonce: Vec<u8>,
    pub ciphertext: Vec<u8>,
}

impl SealingKey {
    pub fn find(config: &Config) -> anyhow::Result<Option<Self>> {
        if let Some(key) = config::secret_variable(VARIABLE) {
            let key = Self::parse(key.expose_secret(), None);
            return key
                .map(Some)
                .context("WAYPOST_SECRET_KEY must be 32 bytes in base64, as `openssl rand -base64 32` gives.");
        }
        let file = config.data_dir()?.join(FILE);
        if !file.exists() {
            return Ok(None);
        }
        let text = fs::read_to_string(&file)
            .with_context(|| format!("{} could not be read", file.display()))?;
        let key = Self::parse(&text, Some(file.canonicalize()?));
        key.map(Some)
            .with_context(|| format!("{} does not hold 32 bytes in base64.", file.display()))
    }

    pub fn generate(config: &Config) -> anyhow::Result<Self> {
        Self::keep(
            config,
            &format!(
                "{}\n",
                BASE64_STANDARD.encode(Key::<XChaCha20Poly1305>::generate())
            ),
        )?;
        Self::find(config)?.context("The new secret key has vanished.")
    }

    /// The file has mode 0600 from the start, and appears whole or not at all.
    pub fn keep(config: &Config, text: &str) -> anyhow::Result<()> {
        let folder = config.data_dir()?;
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(text.as_bytes())?;
            draft.as_file().sync_all()?;
            io::Result::Ok(draft.persist_noclobber(folder.join(FILE))?)
        };
        write()
            .map(drop)
            .with_context(|| format!("{} could not be written", folder.join(FILE).display()))
    }

    /// Whether there is no stored secret, or `key` opens one.
    pub async fn fits(key: Option<&Self>, connection: &mut PgConnection) -> sqlx::Result<bool> {
        let stored = super::stored(connection).await?;
        Ok(stored.is_empty()
            || key.is_some_and(|key| {
                stored
                    .iter()
                    .any(|(name, sealed)| key.open(name, sealed).is_some())
            }))
    }

    pub fn place(&self) -> String {
        self.file
            .as_ref()
            .map_or(VARIABLE.to_owned(), |file| file.display().to_string())
    }

    /// `None` for a key from the variable, which its owner keeps elsewhere.
    pub fn text_of_file(&self) -> Option<io::Result<String>> {
        self.file.as_ref().map(fs::read_to_string)
    }

    /// The name is authenticated too, so a row that is copied to another name does not open.
    pub(super) fn seal(&self, name: &str, secret: &Secret) -> Result<Sealed> {
        let nonce = XNonce::generate();
        let payload = Payload {
            msg: secret.expose().as_bytes(),
            aad: name.as_bytes(),
        };
        Ok(Sealed {
            nonce: nonce.to_vec(),
            ciphertext: self
                .cipher
                .encrypt(&nonce, payload)
                .map_err(Error::internal)?,
        })
    }

    pub(super) fn open(&self, name: &str, sealed: &Sealed) -> Option<String> {
        let nonce = XNonce::try_from(sealed.nonce.as_slice()).ok()?;
        let payload = Payload {
            msg: &sealed.ciphertext,
            aad: name.as_bytes(),
        };
        String::from_utf8(self.cipher.decrypt(&nonce, payload).ok()?).ok()
    }

    fn parse(base64: &str, file: Option<PathBuf>) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(base64.trim()).ok()?;
        let mark = i32::from_be_bytes(*Sha256::digest(&bytes).first_chunk()?) & i32::MAX;
        Some(Self {
            cipher: XChaCha20Poly1305::new_from_slice(&bytes).ok()?,
            mark,
            file,
        })
    }
}
