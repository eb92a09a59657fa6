//! A mission's stages, from their runs. What a stage has finished is all that the next run of it needs to go on.

use uuid::Uuid;
use waypost_api::{Part, Parts, Run, Stage, Status};
use waypost_core::error::Result;
use waypost_store::auth::RunReader;

use super::Missions;
use super::record::Stored;

impl Missions {
    /// Oldest first.
    pub async fn timeline(&self, owner: Uuid, id: Uuid) -> Result<Vec<Stage>> {
        self.get(owner, id).await?;
        let rows = sqlx::query!(
            "SELECT run_id, stage, label FROM mission_runs WHERE mission_id = $1 ORDER BY run_id",
            id
        )
        .fetch_all(&self.pool)
        .await?;
        let runs = self
            .runs
            .get_many(
                RunReader::owner(owner),
                &rows.iter().map(|row| row.run_id).collect::<Vec<_>>(),
            )
            .await?;
        let mut stages: Vec<Stage> = Vec::new();
        for (row, run) in rows.into_iter().zip(runs) {
            let new = || Stage {
                number: row.stage,
                label: row.label,
                output: Parts::default(),
                runs: Vec::new(),
            };
            let mut stage = stages
                .pop_if(|stage| stage.number == row.stage)
                .unwrap_or_else(new);
            stage.output.0.extend(if run.status == Status::Running {
                run.output.0.clone()
            } else {
                finished(&run)
            });
            stage.runs.push(run);
            stages.push(stage);
        }
        Ok(stages)
    }

    /// What the present stage has so far, and how many notes its first run read.
    pub(super) async fn carried(&self, stored: &Stored) -> Result<(Parts, usize)> {
        let rows = sqlx::query!(
            "SELECT run_id, notes FROM mission_runs WHERE (mission_id, stage) = ($1, $2) ORDER BY run_id",
            stored.id,
            stored.state.stage
        );
        let rows = rows.fetch_all(&self.pool).await?;
        let runs = self
            .runs
            .get_many(
                RunReader::owner(stored.owner_id),
                &rows.iter().map(|row| row.run_id).collect::<Vec<_>>(),
            )
            .await?;
        Ok((
            Parts(runs.iter().flat_map(finished).collect()),
            rows.first()
                .map_or(0, |row| row.notes.unsigned_abs() as usize),
        ))
    }
}

/// The output of its steps that are done, with the results of their calls. Those of an earlier run's calls come first.
fn finished(run: &Run) -> Vec<Part> {
    let last = run.last_step().map(|step| step.number);
    let counts = |parts: &&[Part]| {
        let Some(Part::Step { number, .. }) = parts.first() else {
            return true;
        };
        // A reply that failed its run would only fail the next.
        let was_no_use = run.status == Status::Failed
            && Some(*number) == last
            && !parts.iter().any(|part| matches!(part, Part::ToolCall(_)));
        !was_no_use
            && run
                .steps
                .iter()
                .any(|step| step.number == *number && step.status == Status::Done)
    };
    run.output
        .0
        .chunk_by(|_, next| !matches!(next, Part::Step { .. }))
        .filter(counts)
        .flatten()
        .cloned()
        .collect()
}
