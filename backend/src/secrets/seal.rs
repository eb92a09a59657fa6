//! The key that encrypts stored secrets, from its variable or from the data folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Generate, Key, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use secrecy::ExposeSecret;

use super::Secret;
use crate::config::{self, Config};
use crate::error::{Error, Result};

pub struct SealingKey {
    cipher: XChaCha20Poly1305,
    file: Option<PathBuf>,
}

pub struct Sealed {
    pub nonce: Vec<u8>,
    pub ciphertext: Vec<u8>,
}

impl SealingKey {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        if let Some(key) = config::secret_variable("WAYPOST_SECRET_KEY") {
            let cipher = cipher(key.expose_secret())
                .context("WAYPOST_SECRET_KEY must be 32 bytes in base64, as `openssl rand -base64 32` gives.")?;
            return Ok(Self { cipher, file: None });
        }
        let folder = config.data_dir()?;
        let file = folder.join("secret.key");
        if !file.exists() {
            generate(&folder, &file).with_context(|| format!("{} could not be written", file.display()))?;
        }
        let key = fs::read_to_string(&file).with_context(|| format!("{} could not be read", file.display()))?;
        let cipher = cipher(&key).with_context(|| format!("{} does not hold 32 bytes in base64.", file.display()))?;
        Ok(Self { cipher, file: Some(file.canonicalize()?) })
    }

    pub fn is_kept_in(&self, file: &Path) -> bool {
        self.file.as_deref() == Some(file)
    }

    /// The name is authenticated too, so a row that is copied to another name does not open.
    pub fn seal(&self, name: &str, secret: &Secret) -> Result<Sealed> {
        let nonce = XNonce::generate();
        let payload = Payload { msg: secret.expose().as_bytes(), aad: name.as_bytes() };
        Ok(Sealed { nonce: nonce.to_vec(), ciphertext: self.cipher.encrypt(&nonce, payload).map_err(Error::internal)? })
    }

    pub fn open(&self, name: &str, sealed: &Sealed) -> Option<String> {
        let nonce = XNonce::try_from(sealed.nonce.as_slice()).ok()?;
        let payload = Payload { msg: &sealed.ciphertext, aad: name.as_bytes() };
        String::from_utf8(self.cipher.decrypt(&nonce, payload).ok()?).ok()
    }
}

fn cipher(base64: &str) -> Option<XChaCha20Poly1305> {
    XChaCha20Poly1305::new_from_slice(&BASE64_STANDARD.decode(base64.trim()).ok()?).ok()
}

/// The file has mode 0600 from the start, and appears whole or not at all.
fn generate(folder: &Path, file: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", BASE64_STANDARD.encode(Key::<XChaCha20Poly1305>::generate()))?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file)?;
    Ok(())
}
