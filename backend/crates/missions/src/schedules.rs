//! Missions that begin by the clock. The next time is always counted from now, so any number of missed times run once.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use sqlx::types::Json;
use sqlx::{Acquire, PgConnection};
use uuid::Uuid;
use waypost_api::{MissionStatus, NewMission, Schedule};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_core::field;

use super::{Missions, control};

/// For one person.
const MAX_SCHEDULES: usize = 50;

impl Missions {
    pub async fn schedules(&self, owner: Uuid) -> Result<Vec<Schedule>> {
        read(&mut *self.pool.acquire().await?, owner).await
    }

    pub async fn schedule(&self, owner: Uuid, id: Uuid) -> Result<Schedule> {
        find(&mut *self.pool.acquire().await?, owner, id).await
    }

    /// Adds a schedule. If its idempotency key has added one before, returns that.
    pub async fn add_schedule(&self, owner: Uuid, mut sent: Schedule) -> Result<Schedule> {
        sent.idempotency_key = sent
            .idempotency_key
            .as_deref()
            .map(field::idempotency_key)
            .transpose()?;
        let connection = &mut *self.pool.acquire().await?;
        let id = match insert(connection, owner, sent.clone()).await {
            Ok(id) => id,
            Err(error) => added_before(connection, owner, &sent).await?.ok_or(error)?,
        };
        find(connection, owner, id).await
    }

    pub async fn change_schedule(
        &self,
        owner: Uuid,
        id: Uuid,
        edit: impl FnOnce(&Schedule) -> Result<Schedule>,
    ) -> Result<Schedule> {
        let mut tx = self.pool.begin().await?;
        sqlx::query!(
            "SELECT FROM schedules WHERE (id, owner_id) = ($1, $2) FOR NO KEY UPDATE",
            id,
            owner
        )
        .execute(&mut *tx)
        .await?;
        let saved = find(&mut tx, owner, id).await?;
        let changed = Schedule {
            idempotency_key: None,
            ..edit(&saved)?
        };
        // It can be switched off whatever has become of its agent.
        if changed
            == (Schedule {
                enabled: false,
                ..saved
            })
        {
            sqlx::query!("UPDATE schedules SET enabled = false WHERE id = $1", id)
                .execute(&mut *tx)
                .await?;
        } else if changed.agent.is_none() {
            return Err(field::missing("agent"));
        } else {
            save(&mut tx, owner, id, changed).await?;
        }
        tx.commit().await?;
        self.schedule(owner, id).await
    }

    /// Its missions stay.
    pub async fn delete_schedule(&self, owner: Uuid, id: Uuid) -> Result<()> {
        let deleted = sqlx::query!(
            "DELETE FROM schedules WHERE (id, owner_id) = ($1, $2) RETURNING id",
            id,
            owner
        );
        deleted
            .fetch_optional(&self.pool)
            .await?
            .map(drop)
            .ok_or_else(|| Error::not_found("schedule", id))
    }

    /// A mission and its schedule's next time are one commit, under the schedule's lock.
    pub(super) async fn fire_schedules(&self) -> Result<()> {
        let mut connection = self.pool.acquire().await?;
        let due = sqlx::query_scalar!(
            "SELECT s.id FROM schedules s JOIN users u ON u.id = owner_id WHERE s.enabled AND u.enabled AND next_at <= now()"
        );
        for id in due.fetch_all(&mut *connection).await? {
            let mut tx = connection.begin().await?;
            let due = sqlx::query!(
                r#"SELECT owner_id, to_jsonb(s) AS "schedule!: Json<Schedule>",
                          (SELECT status FROM missions WHERE schedule_id = $1 AND status IN ('running', 'waiting', 'paused')
                           ORDER BY id DESC LIMIT 1) AS "unfinished: MissionStatus"
                   FROM schedules s WHERE id = $1 AND enabled AND next_at <= now() FOR UPDATE SKIP LOCKED"#,
                id
            );
            let Some(due) = due.fetch_optional(&mut *tx).await? else {
                continue;
            };
            let Schedule {
                agent,
                goal,
                budget_usd,
                cron,
                time_zone,
                ..
            } = due.schedule.0;
            let problem = match agent {
                None => Some("Its agent was deleted.".to_owned()),
                _ if due.unfinished == Some(MissionStatus::Paused) => Some(
                    "The mission before is paused. Resume or cancel it, and the schedule goes on."
                        .to_owned(),
                ),
                _ if due.unfinished.is_some() => Some(
                    "The mission before was still running, or waiting for an approval.".to_owned(),
                ),
                agent => {
                    let mission = NewMission {
                        agent,
                        goal,
                        budget_usd,
                        idempotency_key: None,
                    };
                    let inserted = control::insert(&mut tx, due.owner_id, mission, Some(id)).await;
                    inserted.err().map(|error| error.message)
                }
            };
            let next = next_time(&mut tx, &cron, &time_zone).await?;
            sqlx::query!(
                "UPDATE schedules SET next_at = $2, problem = $3 WHERE id = $1",
                id,
                next,
                problem
            )
            .execute(&mut *tx)
            .await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

async fn read(connection: &mut PgConnection, owner: Uuid) -> Result<Vec<Schedule>> {
    let all = sqlx::query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM schedules s WHERE owner_id = $1 ORDER BY id"#,
        owner
    );
    let shown = |Json(saved): Json<Schedule>| Schedule {
        when: parsed(&saved.cron)
            .map(|cron| cron.describe())
            .unwrap_or_default(),
        next_at: saved.next_at.filter(|_| saved.enabled),
        idempotency_key: None,
        ..saved
    };
    Ok(all
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(shown)
        .collect())
}

async fn find(connection: &mut PgConnection, owner: Uuid, id: Uuid) -> Result<Schedule> {
    let schedules = read(connection, owner).await?;
    schedules
        .into_iter()
        .find(|schedule| schedule.id == id)
        .ok_or_else(|| Error::not_found("schedule", id))
}

async fn insert(connection: &mut PgConnection, owner: Uuid, sent: Schedule) -> Result<Uuid> {
    if read(connection, owner).await?.len() >= MAX_SCHEDULES {
        return Err(Error::conflict(format!(
            "A person has at most {MAX_SCHEDULES} schedules."
        )));
    }
    let id = Uuid::now_v7();
    save(connection, owner, id, sent).await?;
    Ok(id)
}

async fn added_before(
    connection: &mut PgConnection,
    owner: Uuid,
    sent: &Schedule,
) -> Result<Option<Uuid>> {
    let goal = field::text("goal", &sent.goal, control::MAX_GOAL_CHARS)?;
    let earlier = sqlx::query_scalar!(
        "SELECT id FROM schedules WHERE owner_id = $1 AND idempotency_key = $2 AND goal = $3",
        owner,
        sent.idempotency_key,
        goal
    );
    Ok(earlier.fetch_optional(connection).await?)
}

async fn save(connection: &mut PgConnection, owner: Uuid, id: Uuid, sent: Schedule) -> Result<()> {
    let Schedule {
        agent,
        goal,
        budget_usd,
        cron,
        time_zone,
        enabled,
        idempotency_key,
        ..
    } = sent;
    let mission = NewMission {
        agent,
        goal,
        budget_usd,
        idempotency_key: None,
    };
    let (
        NewMission {
            agent,
            goal,
            budget_usd,
            ..
        },
        _,
    ) = control::checked(connection, mission).await?;
    let cron = field::text("cron", &cron, 200)?
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let typed = field::text("time_zone", &time_zone, 100)?.replace(' ', "_");
    // Postgres would also take “UTC+2”, and mean two hours behind.
    let known = sqlx::query_scalar!(
        "SELECT name FROM pg_timezone_names WHERE lower(name) = lower($1)",
        typed
    )
    .fetch_optional(&mut *connection)
    .await?;
    let time_zone = known.flatten().ok_or_else(|| {
        Error::invalid(
            "time_zone",
            format!("“{typed}” is no time zone. Give one like Europe/Berlin, or UTC."),
        )
    })?;
    let next = next_time(connection, &cron, &time_zone).await?;
    sqlx::query!(
            "INSERT INTO schedules VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, NULL, $10)
             ON CONFLICT ON CONSTRAINT schedules_pkey DO UPDATE
             SET agent = $3, goal = $4, budget_usd = $5, cron = $6, time_zone = $7, enabled = $8, next_at = $9, problem = NULL",
            id,
            owner,
            agent,
            goal,
            budget_usd as _,
            cron,
            time_zone,
            enabled,
            next,
            idempotency_key
        )
        .execute(connection)
        .await
        .on_constraints(|broken| (broken == "schedules_idempotency_key").then(control::key_already_used))?;
    Ok(())
}

/// By the zone's wall clock. Postgres moves a time that a change of clocks skips an hour on, and takes the second of
/// one that comes twice.
async fn next_time(
    connection: &mut PgConnection,
    cron: &str,
    time_zone: &str,
) -> Result<chrono::DateTime<chrono::Utc>> {
    // Without the colon, “CET” is the abbreviation of a fixed offset, and has no summer.
    let time_zone = format!(":{time_zone}");
    let now = sqlx::query_scalar!(r#"SELECT now() AT TIME ZONE $1 AS "now!""#, time_zone)
        .fetch_one(&mut *connection)
        .await?;
    let next = parsed(cron)?
        .find_next_occurrence(&now, false)
        .map_err(|_| Error::invalid("cron", format!("“{cron}” never comes.")))?;
    Ok(sqlx::query_scalar!(
        r#"SELECT date_trunc('minute', $1::timestamp) AT TIME ZONE $2 AS "next!""#,
        next,
        time_zone
    )
    .fetch_one(connection)
    .await?)
}

fn parsed(cron: &str) -> Result<Cron> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build();
    parser.parse(cron).map_err(|error| {
        let why = error.to_string();
        let form = "Write minute, hour, day, month and weekday, such as 0 7 * * 1-5.";
        Error::invalid(
            "cron",
            format!(
                "“{cron}” is no cron expression ({}). {form}",
                why.trim_end_matches('.')
            ),
        )
    })
}
