//! `runs`

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::StreamExt;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{Page, Run, RunFilter};
use waypost_core::error::Error;
use waypost_runs::Event;
use waypost_store::auth::Caller;

use super::Reply;
use crate::http::extract::{Paging, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

/// Shorter than any proxy's read timeout.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(get_request))
        .routes(routes!(follow_run))
        .routes(routes!(stop_run))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Resume {
    /// An event's id, for clients that cannot send `Last-Event-ID`. The header comes first.
    after: Option<usize>,
}

/// List your runs, newest first
#[utoipa::path(get, path = "/runs", params(RunFilter, Paging), responses((status = OK, body = Page<Run>)))]
async fn list_runs(
    State(app): AppState,
    caller: Caller,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Run>> {
    Ok(Json(
        app.runs
            .list(
                caller.run_reader(),
                &filter,
                paging.cursor.as_deref(),
                paging.limit()?,
            )
            .await?,
    ))
}

/// Get a run with its steps
#[utoipa::path(get, path = "/runs/{id}", responses((status = OK, body = Run)))]
async fn get_run(State(app): AppState, caller: Caller, Path(id): Path<Uuid>) -> Reply<Run> {
    Ok(Json(app.runs.get(caller.run_reader(), id).await?))
}

/// The body of a call, if its key stores content
#[utoipa::path(get, path = "/runs/{id}/request", responses((status = OK, body = Object)))]
async fn get_request(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
) -> Result<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        app.runs.request(caller.run_reader(), id).await?,
    ))
}

/// Follow a run: a `part` event for each piece of its output, then an `end` event with the whole run
#[utoipa::path(get, path = "/runs/{id}/events", params(Resume),
    responses((status = OK, body = str, content_type = "text/event-stream")))]
async fn follow_run(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<Uuid>,
    Query(resume): Query<Resume>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let last_seen = headers
        .get("last-event-id")
        .filter(|id| !id.is_empty())
        .map(|id| {
            let position = id.to_str().ok().and_then(|id| id.parse().ok());
            position.ok_or_else(|| {
                Error::invalid("Last-Event-ID", "Last-Event-ID is not the id of an event.")
            })
        });
    let events = app
        .runs
        .follow(
            caller.run_reader(),
            id,
            last_seen.transpose()?.or(resume.after).unwrap_or(0),
        )
        .await?;
    let events = events.map(|next| {
        let (position, event) = next?;
        let sent = sse::Event::default().id(position.to_string());
        match event {
            Event::Part(part) => sent.event("part").json_data(part),
            Event::End(run) => sent.event("end").json_data(run),
        }
        .map_err(Error::internal)
    });
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT)),
    ))
}

/// Stop a run. What it has said is kept
#[utoipa::path(post, path = "/runs/{id}/stop", responses((status = OK, body = Run)))]
async fn stop_run(State(app): AppState, caller: Caller, Path(id): Path<Uuid>) -> Reply<Run> {
    // A run that the caller may not see is not found, and so not stopped.
    app.runs.get(caller.run_reader(), id).await?;
    app.runs.stop(caller.id, id).await?;
    Ok(Json(app.runs.get(caller.run_reader(), id).await?))
}
