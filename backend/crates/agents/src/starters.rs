//! The agents, skills and named decisions that a release brings. Each is installed once, so an edit or a deletion lasts.

use serde::Deserialize;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use waypost_api::{Agent, NamedDecision};
use waypost_store::db;
use waypost_tools::skills;

const AGENTS: &str = include_str!("../../../../config/agents.toml");
const DECISIONS: &str = include_str!("../../../../config/decisions.toml");
const SKILLS: [&[u8]; 1] = [include_bytes!(
    "../../../../config/skills/research/SKILL.md"
)];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Starters {
    agent: Vec<Agent>,
    decision: Vec<NamedDecision>,
}

/// A name that is taken stays with what has it.
pub async fn install(pool: &PgPool) -> anyhow::Result<()> {
    let mut tx = db::configure(pool, None).await?;
    for file in SKILLS {
        let skill = skills::parse(file)?;
        let is_free = sqlx::query!("SELECT name FROM skills WHERE name = $1", skill.name)
            .fetch_optional(&mut *tx)
            .await?
            .is_none();
        if is_new(&mut tx, "skill", &skill.name).await? && is_free {
            skills::insert(&mut tx, skill).await?;
        }
    }
    for agent in toml::from_str::<Starters>(AGENTS)?.agent {
        // A database begins with its default agent, which may have been renamed since.
        if is_new(&mut tx, "agent", &agent.name).await? && !agent.is_default {
            sqlx::query!(
                "INSERT INTO agents SELECT * FROM jsonb_populate_record(NULL::agents, $1) ON CONFLICT DO NOTHING",
                Json(&agent) as _
            )
            .execute(&mut *tx)
            .await?;
        }
    }
    for decision in toml::from_str::<Starters>(DECISIONS)?.decision {
        if is_new(&mut tx, "decision", &decision.name).await? {
            waypost_decisions::insert_starter(&mut tx, decision).await?;
        }
    }
    Ok(tx.commit().await?)
}

async fn is_new(tx: &mut PgConnection, kind: &str, name: &str) -> sqlx::Result<bool> {
    let noted = sqlx::query!(
        "INSERT INTO starters VALUES ($1 || ' ' || $2) ON CONFLICT DO NOTHING",
        kind,
        name
    );
    Ok(noted.execute(tx).await?.rows_affected() == 1)
}
