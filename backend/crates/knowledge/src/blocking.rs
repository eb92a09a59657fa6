//! Runs work that blocks, such as reading files or searching the index, off the async threads.

use waypost_core::error::{Error, Kind, Result};

pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => Ok(value),
        Err(error) if error.is_panic() => Err(Error::internal(error)),
        Err(_) => Err(Error::new(
            Kind::Unavailable,
            "The server is shutting down.",
        )),
    }
}
