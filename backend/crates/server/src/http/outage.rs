//! While Postgres is away, a request gets a 503 at once, and does not wait for a connection.

use waypost_core::error::{Error, Kind};

use super::reply::Result;
use crate::app::App;

pub async fn refuse<T>(app: &App, path: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let is_under = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
    // A call that is under way is paid for, and needs Postgres only at its end.
    if is_under(&["/healthz", "/assets/"]) || (is_under(&["/v1/"]) && !app.replica.is_away()) {
        return work.await;
    }
    let kind = if is_under(&["/v1/systemone", "/api/v1/decide/"]) {
        Kind::Undecided
    } else {
        Kind::Unavailable
    };
    app.replica.unless_away(work).await.ok_or_else(|| Error {
        kind,
        ..Error::unreachable()
    })?
}
