//! While Postgres is away, a request gets a 503 at once, and does not wait for a connection.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::AppState;
use crate::error::{Error, Kind, Result};

pub async fn refuse(State(app): AppState, request: Request, next: Next) -> Result<Response> {
    let uri = request.uri().clone();
    let is_under = |starts: &[&str]| starts.iter().any(|start| uri.path().starts_with(start));
    if is_under(&["/healthz", "/assets/"]) {
        return Ok(next.run(request).await);
    }
    let kind = if is_under(&["/v1/systemone", "/api/v1/decide/"]) { Kind::Undecided } else { Kind::Unavailable };
    // A call that is under way is paid for, and needs Postgres only at its end.
    let response = match is_under(&["/v1/"]) && !app.replica.is_away() {
        true => Some(next.run(request).await),
        false => app.replica.unless_away(next.run(request)).await,
    };
    response.ok_or_else(|| Error { kind, ..Error::unreachable() })
}
