//! `missions`, `approvals` and `schedules`

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;
use waypost_api::{
    Approval, ApprovalAnswer, Mission, MissionNote, MissionSettings, NewMission, Page, Schedule,
    Stage,
};
use waypost_store::auth::Caller;

use super::{Created, Reply, created, whole};
use crate::http::extract::{Body, Paging, Patch, Path, Query};
use crate::http::reply::Result;
use crate::http::{AppState, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_missions, start_mission))
        .routes(routes!(get_mission, change_mission, delete_mission))
        .routes(routes!(get_timeline))
        .routes(routes!(pause_mission))
        .routes(routes!(resume_mission))
        .routes(routes!(cancel_mission))
        .routes(routes!(steer_mission))
        .routes(routes!(answer_approval))
        .routes(routes!(list_schedules, add_schedule))
        .routes(routes!(get_schedule, change_schedule, delete_schedule))
}

/// List your missions, newest first
#[utoipa::path(get, path = "/missions", params(Paging), responses((status = OK, body = Page<Mission>)))]
async fn list_missions(
    State(app): AppState,
    by: Caller,
    Query(paging): Query<Paging>,
) -> Reply<Page<Mission>> {
    Ok(Json(
        app.missions
            .list(by.id, paging.cursor.as_deref(), paging.limit()?)
            .await?,
    ))
}

/// Begin a mission. It goes on by itself
#[utoipa::path(post, path = "/missions", request_body = NewMission, responses((status = CREATED, body = Mission)))]
async fn start_mission(
    State(app): AppState,
    by: Caller,
    Body(new): Body<NewMission>,
) -> Created<Mission> {
    Ok(created(app.missions.start(by.id, new).await?))
}

/// Get a mission, with its plan, its approvals and its report
#[utoipa::path(get, path = "/missions/{id}", responses((status = OK, body = Mission)))]
async fn get_mission(State(app): AppState, by: Caller, Path(id): Path<Uuid>) -> Reply<Mission> {
    Ok(Json(app.missions.get(by.id, id).await?))
}

/// Change a mission's budget
#[utoipa::path(patch, path = "/missions/{id}", request_body = MissionSettings, responses((status = OK, body = Mission)))]
async fn change_mission(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<Mission> {
    Ok(Json(
        app.missions
            .change(by.id, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Cancel a mission, and erase all that it said. Its spend stays in the ledger
#[utoipa::path(delete, path = "/missions/{id}", responses((status = NO_CONTENT)))]
async fn delete_mission(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.missions.delete(by.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a mission's stages with their runs, oldest first
#[utoipa::path(get, path = "/missions/{id}/timeline", responses((status = OK, body = Page<Stage>)))]
async fn get_timeline(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
) -> Reply<Page<Stage>> {
    Ok(whole(app.missions.timeline(by.id, id).await?))
}

/// Pause a mission. A step that is under way is cut, and asked again later
#[utoipa::path(post, path = "/missions/{id}/pause", responses((status = OK, body = Mission)))]
async fn pause_mission(State(app): AppState, by: Caller, Path(id): Path<Uuid>) -> Reply<Mission> {
    Ok(Json(app.missions.pause(by.id, id).await?))
}

/// Let a paused mission go on
#[utoipa::path(post, path = "/missions/{id}/resume", responses((status = OK, body = Mission)))]
async fn resume_mission(State(app): AppState, by: Caller, Path(id): Path<Uuid>) -> Reply<Mission> {
    Ok(Json(app.missions.resume(by.id, id).await?))
}

/// End a mission for good
#[utoipa::path(post, path = "/missions/{id}/cancel", responses((status = OK, body = Mission)))]
async fn cancel_mission(State(app): AppState, by: Caller, Path(id): Path<Uuid>) -> Reply<Mission> {
    Ok(Json(app.missions.cancel(by.id, id).await?))
}

/// Add a note that steers a mission
#[utoipa::path(post, path = "/missions/{id}/notes", request_body = MissionNote, responses((status = OK, body = Mission)))]
async fn steer_mission(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
    Body(note): Body<MissionNote>,
) -> Reply<Mission> {
    Ok(Json(app.missions.steer(by.id, id, &note.text).await?))
}

/// Approve or deny one call that writes
#[utoipa::path(put, path = "/approvals/{id}", request_body = ApprovalAnswer, responses((status = OK, body = Approval)))]
async fn answer_approval(
    State(app): AppState,
    by: Caller,
    Path(id): Path<i64>,
    Body(answer): Body<ApprovalAnswer>,
) -> Reply<Approval> {
    Ok(Json(app.tools.answer_approval(&by, id, answer).await?))
}

/// List your schedules
#[utoipa::path(get, path = "/schedules", responses((status = OK, body = Page<Schedule>)))]
async fn list_schedules(State(app): AppState, by: Caller) -> Reply<Page<Schedule>> {
    Ok(whole(app.missions.schedules(by.id).await?))
}

/// Have a mission begin by the clock
#[utoipa::path(post, path = "/schedules", request_body = Schedule, responses((status = CREATED, body = Schedule)))]
async fn add_schedule(
    State(app): AppState,
    by: Caller,
    Body(schedule): Body<Schedule>,
) -> Created<Schedule> {
    Ok(created(app.missions.add_schedule(by.id, schedule).await?))
}

/// Get a schedule
#[utoipa::path(get, path = "/schedules/{id}", responses((status = OK, body = Schedule)))]
async fn get_schedule(State(app): AppState, by: Caller, Path(id): Path<Uuid>) -> Reply<Schedule> {
    Ok(Json(app.missions.schedule(by.id, id).await?))
}

/// Change a schedule
#[utoipa::path(patch, path = "/schedules/{id}", request_body = Schedule, responses((status = OK, body = Schedule)))]
async fn change_schedule(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
    patch: Patch,
) -> Reply<Schedule> {
    Ok(Json(
        app.missions
            .change_schedule(by.id, id, |saved| patch.apply(saved))
            .await?,
    ))
}

/// Delete a schedule. Its missions stay
#[utoipa::path(delete, path = "/schedules/{id}", responses((status = NO_CONTENT)))]
async fn delete_schedule(
    State(app): AppState,
    by: Caller,
    Path(id): Path<Uuid>,
) -> Result<StatusCode> {
    app.missions.delete_schedule(by.id, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
