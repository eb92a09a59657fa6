//! Applies events that a mission's owner did not cause, and notifies the owner in the same commit.

use sqlx::PgConnection;
use waypost_api::{Approval, MissionStatus};
use waypost_chat::escape_markdown;
use waypost_core::error::Result;
use waypost_core::field::excerpt;

use crate::machine::Event;
use crate::record::MissionRecord;

/// A notification names a mission by this much of its goal.
const NAME_CHARS: usize = 80;
/// A messenger would cut longer arguments, so such a call is not offered for approval there.
const MAX_ARGUMENT_BYTES: usize = 12_000;

/// Applies the event to a mission that `tx` has locked, and queues any notifications.
pub(crate) async fn apply_and_notify(
    tx: &mut PgConnection,
    mut mission: MissionRecord,
    event: Event,
) -> Result<()> {
    let status_before = mission.state.status;
    mission.apply(tx, event).await?;

    let name = escape_markdown(&excerpt(&mission.goal, NAME_CHARS));
    let mut notifications = Vec::new();
    if mission.state.status == MissionStatus::Waiting {
        for approval in waypost_tools::take_unannounced_approvals(tx, mission.id).await? {
            notifications.push(approval_request(&name, &approval));
        }
    } else if mission.state.status != status_before {
        notifications.extend(status_notification(&name, &mission));
    }

    for markdown in notifications {
        waypost_channels::notify_user(tx, mission.owner_id, &markdown).await?;
    }
    Ok(())
}

fn status_notification(name: &str, mission: &MissionRecord) -> Option<String> {
    let state = &mission.state;
    match state.status {
        MissionStatus::Done => {
            let report = state.report.as_deref().unwrap_or_default();
            Some(format!("**Mission done:** {name}\n\n{report}"))
        }
        MissionStatus::Paused | MissionStatus::Failed => {
            let reason = escape_markdown(state.reason.as_deref().unwrap_or_default());
            Some(format!("**Mission {}:** {name}\n\n{reason}", state.status))
        }
        MissionStatus::Running | MissionStatus::Waiting | MissionStatus::Cancelled => None,
    }
}

fn approval_request(name: &str, approval: &Approval) -> String {
    let Approval { id, arguments, .. } = approval;
    let tool = escape_markdown(&approval.tool);
    let why = escape_markdown(&approval.why);
    let opening = format!("**Mission waiting:** {name}\n\nIt wants to call **{tool}**. {why}");
    if arguments.len() > MAX_ARGUMENT_BYTES {
        return format!(
            "{opening}\n\nIts arguments are too long for a message. See them on the Missions page."
        );
    }
    format!(
        "{opening}\n\n~~~json\n{arguments}\n~~~\n\n\
         Send `/approve {id}`, or `/deny {id}` with a reason if you like."
    )
}
