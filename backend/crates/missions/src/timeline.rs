//! Puts a mission's stages together from their runs. What a stage's runs have finished is all that
//! its next run needs to go on.

use uuid::Uuid;
use waypost_api::{Part, Parts, Run, Stage, Status};
use waypost_core::error::Result;
use waypost_store::auth::RunReader;

use crate::Missions;
use crate::record::MissionRecord;

/// What the earlier runs of a mission's current stage have done.
pub(crate) struct StageProgress {
    pub output: Parts,
    /// How many notes the stage's first run was shown.
    pub notes_at_start: usize,
}

impl Missions {
    /// Returns a mission's stages, oldest first.
    pub async fn timeline(&self, owner: Uuid, id: Uuid) -> Result<Vec<Stage>> {
        // This fails if the mission is someone else's.
        self.get(owner, id).await?;
        let rows = sqlx::query!(
            "SELECT run_id, stage, label FROM mission_runs WHERE mission_id = $1 ORDER BY run_id",
            id
        )
        .fetch_all(&self.pool)
        .await?;
        let run_ids: Vec<_> = rows.iter().map(|row| row.run_id).collect();
        let runs = self
            .runs
            .get_many(RunReader::owner(owner), &run_ids)
            .await?;

        let mut stages: Vec<Stage> = Vec::new();
        for (row, run) in rows.into_iter().zip(runs) {
            let output = match run.status {
                Status::Running => run.output.0.clone(),
                _ => finished_output(&run),
            };
            match stages.last_mut() {
                Some(stage) if stage.number == row.stage => {
                    stage.output.0.extend(output);
                    stage.runs.push(run);
                }
                _ => stages.push(Stage {
                    number: row.stage,
                    label: row.label,
                    output: Parts(output),
                    runs: vec![run],
                }),
            }
        }
        Ok(stages)
    }

    pub(crate) async fn stage_progress(&self, mission: &MissionRecord) -> Result<StageProgress> {
        let rows = sqlx::query!(
            "SELECT run_id, notes FROM mission_runs
             WHERE (mission_id, stage) = ($1, $2) ORDER BY run_id",
            mission.id,
            mission.state.stage
        )
        .fetch_all(&self.pool)
        .await?;
        let run_ids: Vec<_> = rows.iter().map(|row| row.run_id).collect();
        let reader = RunReader::owner(mission.owner_id);
        let runs = self.runs.get_many(reader, &run_ids).await?;

        Ok(StageProgress {
            output: Parts(runs.iter().flat_map(finished_output).collect()),
            notes_at_start: rows
                .first()
                .map_or(0, |row| row.notes.unsigned_abs() as usize),
        })
    }
}

/// Returns the output of the run's steps that are done, with the results of their tool calls.
fn finished_output(run: &Run) -> Vec<Part> {
    let mut output = Vec::new();
    for parts in run
        .output
        .0
        .chunk_by(|_, next| !matches!(next, Part::Step { .. }))
    {
        let is_kept = match parts.first() {
            Some(Part::Step { number, .. }) => is_usable_reply(run, *number, parts),
            // Parts before the first step are the results of an earlier run's calls.
            _ => true,
        };
        if is_kept {
            output.extend_from_slice(parts);
        }
    }
    output
}

fn is_usable_reply(run: &Run, step_number: i32, parts: &[Part]) -> bool {
    let is_done = run
        .steps
        .iter()
        .any(|step| step.number == step_number && step.status == Status::Done);
    let is_last = run
        .last_step()
        .is_some_and(|step| step.number == step_number);
    let has_tool_call = parts.iter().any(|part| matches!(part, Part::ToolCall(_)));
    // A reply that failed its run would only fail the next one too.
    let failed_the_run = run.status == Status::Failed && is_last && !has_tool_call;
    is_done && !failed_the_run
}
