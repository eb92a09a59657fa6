//! Hashes and verifies passwords with Argon2id, off the async threads.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;
use waypost_core::error::{Error, Result};

pub const MIN_PASSWORD_CHARS: usize = 8;
const MAX_PASSWORD_CHARS: usize = 1024;

/// Only two hashes are computed at a time, since each takes 19 MiB.
static HASHING_PERMITS: Semaphore = Semaphore::const_new(2);

/// Checks the length of a new password, and returns its hash.
pub(super) async fn hash(password: &str) -> Result<String> {
    let length = password.chars().count();
    if !(MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS).contains(&length) {
        let message =
            format!("A password has {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters.");
        return Err(Error::invalid("password", message));
    }

    let password = password.to_owned();
    let hash = run_blocking(move || Argon2::default().hash_password(password.as_bytes()))
        .await?
        .map_err(Error::internal)?;
    Ok(hash.to_string())
}

/// Returns whether the password matches the hash. It takes as long without a hash as with one, so
/// that the time does not reveal which names exist.
pub(super) async fn verify(password: &str, stored_hash: Option<String>) -> Result<bool> {
    let password = password.to_owned();
    run_blocking(move || {
        let argon2 = Argon2::default();
        let Some(hash) = stored_hash.and_then(|hash| PasswordHash::new(&hash).ok()) else {
            let _ = std::hint::black_box(argon2.hash_password(password.as_bytes()));
            return false;
        };
        argon2.verify_password(password.as_bytes(), &hash).is_ok()
    })
    .await
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let permit = HASHING_PERMITS.acquire().await.map_err(Error::internal)?;
    let task = tokio::task::spawn_blocking(move || {
        // The thread holds the permit, because it goes on even if the caller leaves.
        let _permit = permit;
        work()
    });
    task.await.map_err(Error::internal)
}
