//! Answers with 503 at once while Postgres is unreachable, so that no request waits for a
//! connection.

use waypost_core::error::{Error, Kind, Result};

use waypost_app::App;

/// Runs the `handler` of a request to `path`, and abandons it if Postgres is or becomes
/// unreachable.
pub async fn fail_fast<T>(
    app: &App,
    path: &str,
    handler: impl Future<Output = Result<T>>,
) -> Result<T> {
    let needs_no_database = path.starts_with("/healthz") || path.starts_with("/assets/");
    if needs_no_database {
        return handler.await;
    }

    // A call that has begun is never abandoned. It is paid for, and needs Postgres only at its end.
    if path.starts_with("/v1/") && !app.replica.is_disconnected() {
        return handler.await;
    }

    match app.replica.unless_disconnected(handler).await {
        Some(result) => result,
        None => Err(outage_error(path)),
    }
}

fn outage_error(path: &str) -> Error {
    let mut error = Error::database_unreachable();
    if path.starts_with("/v1/systemone") || path.starts_with("/api/v1/decide/") {
        error.kind = Kind::Undecided;
    }
    error
}
