//! Works on running missions, one stage at a time, each under a lease that lapses if its process dies.

use std::time::Duration;

use uuid::Uuid;
use waypost_agents::{Assignment, Outcome};
use waypost_api::{Agent, MissionStatus, Part, RunKind};
use waypost_core::error::{Error, Kind, Result};
use waypost_runs::{Allowance, EarlyEnd, NewRun, Run};
use waypost_store::auth::Caller;
use waypost_tools::MissionStage;

use super::machine::{Event, Phase};
use super::record::{self, Stored};
use super::{Missions, prompts};

const AT_ONCE: usize = 4;
/// Nothing announces an approval, a schedule's time or a lapsed lease.
const TICK: Duration = Duration::from_millis(500);
/// As long as a run may go without a heartbeat.
const LEASE: Duration = Duration::from_secs(8);
const RENEWAL: Duration = Duration::from_secs(1);
/// After the first failure in a row. The second waits five times as long.
const RETRY_WAIT: Duration = Duration::from_secs(1);

impl Missions {
    pub(super) async fn keep_claiming(self) {
        loop {
            let wait = if self.look().await.is_ok() {
                TICK
            } else {
                LEASE
            };
            let _ = tokio::time::timeout(wait, self.wake.notified()).await;
        }
    }

    async fn look(&self) -> Result<()> {
        let is_killed = self.runs.require_released().is_err();
        let changed = sqlx::query!(
            r#"SELECT id, status = 'waiting' AS "was_waiting!" FROM missions m WHERE
               CASE status WHEN 'waiting' THEN NOT EXISTS (SELECT FROM approvals WHERE mission_id = m.id AND status = 'waiting')
                           ELSE NOT $1 AND (state->'awaits_release')::boolean END AND status IN ('waiting', 'paused')"#,
            is_killed
        );
        for mission in changed.fetch_all(&self.pool).await? {
            self.happen(mission.id, |_| {
                Some(if mission.was_waiting {
                    Event::Answered
                } else {
                    Event::Released
                })
            })
            .await?;
        }
        if !is_killed {
            self.fire_schedules().await?;
        }
        let lease = Uuid::now_v7();
        let claimed = sqlx::query_scalar!(
            "UPDATE missions SET lease = $1, leased_until = now() + make_interval(secs => $2)
             WHERE id = ANY(array(SELECT id FROM missions WHERE status = 'running' AND leased_until < now()
                                  ORDER BY updated_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED))
             RETURNING id",
            lease,
            LEASE.as_secs_f64(),
            AT_ONCE.saturating_sub(self.tasks.len()) as i64
        );
        for id in claimed.fetch_all(&self.pool).await? {
            self.tasks.spawn(self.clone().hold(id, lease));
        }
        Ok(())
    }

    /// For one stage, so that missions take turns. After an error, the lease is left to lapse.
    async fn hold(self, id: Uuid, lease: Uuid) {
        if let Ok(wait) = Box::pin(self.advance(id, lease)).await {
            let _ = self.lease_for(id, lease, wait).await;
            self.wake.notify_one();
        }
    }

    /// Gives the mission's budget, if the lease is still this one.
    async fn lease_for(
        &self,
        id: Uuid,
        lease: Uuid,
        time: Duration,
    ) -> Result<Option<waypost_api::Usd>> {
        let budget = sqlx::query_scalar!(
            r#"UPDATE missions SET leased_until = now() + make_interval(secs => $3) WHERE (id, lease) = ($1, $2)
               RETURNING budget_usd AS "budget: waypost_api::Usd""#,
            id,
            lease,
            time.as_secs_f64()
        );
        Ok(budget.fetch_optional(&self.pool).await?)
    }

    /// Gives how long the mission is to be left alone.
    async fn advance(&self, id: Uuid, lease: Uuid) -> Result<Duration> {
        let Some(stored) = record::read(&mut *self.pool.acquire().await?, &[id])
            .await?
            .pop()
        else {
            return Ok(Duration::ZERO);
        };
        let event = match self.prepare(&stored).await? {
            Ok((by, agent, allowance)) => {
                self.stage(&stored, lease, &by, &agent, allowance).await?
            }
            Err(event) => Some(event),
        };
        let wait = if matches!(event, Some(Event::Failed(_))) {
            RETRY_WAIT * 5_u32.pow(stored.state.failures.min(2))
        } else {
            Duration::ZERO
        };
        let is_ours =
            |now: &Stored| (now.lease, now.state.stage) == (Some(lease), stored.state.stage);
        // What its owner paused keeps their reason.
        let counts = |now: &Stored, event: &Event| {
            now.state.status == MissionStatus::Running || matches!(event, Event::Replied(..))
        };
        self.happen(id, |now| {
            event.filter(|event| is_ours(now) && counts(now, event))
        })
        .await?;
        Ok(wait)
    }

    async fn prepare(&self, stored: &Stored) -> Result<Result<(Caller, Agent, Allowance), Event>> {
        let Some(by) = self
            .auth
            .acting_for(stored.owner_id, "a mission".to_owned())
            .await?
        else {
            return Ok(Err(Event::Held("Its owner is disabled.".to_owned())));
        };
        let Some(name) = &stored.agent else {
            return Ok(Err(Event::Lost("Its agent was deleted.".to_owned())));
        };
        let agent =
            match waypost_agents::answering(&mut *self.pool.acquire().await?, Some(name)).await {
                Err(error) if error.kind == Kind::Conflict => {
                    return Ok(Err(Event::Held(format!("The agent “{name}” is disabled."))));
                }
                agent => agent?,
            };
        let released = self.runs.require_released().map_err(|_| Event::Killed);
        Ok(released
            .and(stored.state.allowance(stored.spend()))
            .map(|allowance| (by, agent, allowance)))
    }

    /// One run. `None` if it changes nothing, and the mission is only to be taken up again.
    async fn stage(
        &self,
        stored: &Stored,
        lease: Uuid,
        by: &Caller,
        agent: &Agent,
        allowance: Allowance,
    ) -> Result<Option<Event>> {
        let Stored {
            id,
            goal,
            notes,
            state,
            ..
        } = stored;
        // A denial's reason in a tool's result is fenced, and so is no instruction.
        let notes = &[
            notes.clone(),
            waypost_tools::denials_of(&mut *self.pool.acquire().await?, *id).await?,
        ]
        .concat();
        let route = agent
            .review_route
            .as_deref()
            .filter(|_| state.phase == Phase::Review)
            .unwrap_or(&agent.route);
        let stage = MissionStage {
            mission: *id,
            number: state.stage,
        };
        let tools = if matches!(state.phase, Phase::Plan | Phase::Repair(..)) {
            self.agents.tool_names(by, agent, stage).await?
        } else {
            Vec::new()
        };
        let (mut carried, notes_read) = self.carried(stored).await?;
        // A signature is bound to all that came before it.
        carried.0.retain(|part| {
            notes_read == notes.len() || !matches!(part, Part::SealedReasoning { .. })
        });

        let mut tx = self.pool.begin().await?;
        let now = record::lock(&mut tx, *id).await?;
        if now.is_none_or(|now| {
            (now.state.status, now.lease) != (MissionStatus::Running, Some(lease))
        }) {
            return Ok(None);
        }
        let new = NewRun {
            by,
            kind: RunKind::Mission,
            chat: None,
            agent: Some(&agent.name),
            route: Some(route),
        };
        let run = match self.runs.start(&mut tx, new).await {
            Err(error) if error.kind == Kind::OverCap => {
                return Ok(Some(Event::Held(error.message)));
            }
            run => run?,
        };
        sqlx::query!(
            "INSERT INTO mission_runs VALUES ($1, $2, $3, $4, $5)",
            run.id(),
            id,
            state.stage,
            state.label(),
            notes.len() as i32
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;

        run.allow(allowance);
        let (request, typed) = (
            prompts::request(state, goal, notes, &tools),
            [goal.as_str(), &notes.join("\n")].join("\n"),
        );
        let assignment = Assignment {
            by,
            agent,
            route,
            request,
            typed,
            found: &state.read,
            carried,
            stage: matches!(state.phase, Phase::Work(_)).then_some(stage),
        };
        let outcome = tokio::select! {
            outcome = self.agents.work(&run, assignment) => outcome,
            never = self.keep_lease(stored, lease, &run, allowance) => never,
        };
        let is_spent = run.is_over_allowance();
        let event = match &outcome {
            Ok(Outcome::Replied(text, read)) => Some(Event::Replied(text.clone(), read.clone())),
            Ok(Outcome::Asks) => Some(Event::Asked),
            Err(_) if is_spent || self.closing.is_cancelled() => None,
            Err(EarlyEnd::Killed) => Some(Event::Killed),
            Err(EarlyEnd::Stopped) => Some(Event::Held("Its run was stopped.".to_owned())),
            Err(EarlyEnd::Failed(error)) if error.kind == Kind::OverCap => {
                Some(Event::Held(error.message.clone()))
            }
            Err(end) => Some(Event::Failed(Error::from(end.clone()).message)),
        };
        // The next stage's allowance is read from the ledger, so it must not begin before this is there.
        let has_failed = outcome.is_err();
        run.finish(outcome.map(drop))
            .await
            .or_else(|error| if has_failed { Ok(()) } else { Err(error) })?;
        Ok(event)
    }

    /// It also takes up a changed budget. A run that has lost its lease is another process's to go on with.
    async fn keep_lease<Never>(
        &self,
        stored: &Stored,
        lease: Uuid,
        run: &Run,
        allowance: Allowance,
    ) -> Never {
        loop {
            tokio::time::sleep(RENEWAL).await;
            match self.lease_for(stored.id, lease, LEASE).await {
                Ok(Some(budget)) => run.allow(Allowance {
                    usd: waypost_api::Usd(budget.0 - stored.spend().spent.0),
                    ..allowance
                }),
                Ok(None) => run.stop(),
                Err(_) => {}
            }
        }
    }
}
