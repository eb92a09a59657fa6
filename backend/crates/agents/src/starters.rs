//! Installs the agents, skills and named decisions that come with a release. Each is installed only
//! once, so an edit or a deletion lasts.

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

/// Installs the starters that are new to this database, except those whose name is taken.
pub async fn install_starters(pool: &PgPool) -> anyhow::Result<()> {
    let mut tx = db::begin_change(pool, None).await?;
    install_skills(&mut tx).await?;
    install_agents(&mut tx).await?;
    install_decisions(&mut tx).await?;
    tx.commit().await?;
    Ok(())
}

async fn install_skills(tx: &mut PgConnection) -> anyhow::Result<()> {
    for file in SKILLS {
        let skill = skills::parse(file)?;
        let existing = sqlx::query!("SELECT name FROM skills WHERE name = $1", skill.name)
            .fetch_optional(&mut *tx)
            .await?;
        let is_new = record_if_new(tx, "skill", &skill.name).await?;
        if is_new && existing.is_none() {
            skills::insert(tx, skill).await?;
        }
    }
    Ok(())
}

async fn install_agents(tx: &mut PgConnection) -> anyhow::Result<()> {
    let starters: Starters = toml::from_str(AGENTS)?;
    for agent in starters.agent {
        let is_new = record_if_new(tx, "agent", &agent.name).await?;
        // A database begins with its default agent, which may have been renamed since.
        if is_new && !agent.is_default {
            sqlx::query!(
                "INSERT INTO agents
                     (name, description, prompt_overlay, route, simple_route, review_route,
                      skills, tools, use_tools, memory, examples, budget_usd,
                      approval_allowlist, is_default, enabled)
                 SELECT name, description, prompt_overlay, route, simple_route, review_route,
                        skills, tools, use_tools, memory, examples, budget_usd,
                        approval_allowlist, is_default, enabled
                 FROM jsonb_populate_record(NULL::agents, $1)
                 ON CONFLICT DO NOTHING",
                Json(&agent) as _
            )
            .execute(&mut *tx)
            .await?;
        }
    }
    Ok(())
}

async fn install_decisions(tx: &mut PgConnection) -> anyhow::Result<()> {
    let starters: Starters = toml::from_str(DECISIONS)?;
    for decision in starters.decision {
        if record_if_new(tx, "decision", &decision.name).await? {
            waypost_decisions::insert_starter(tx, decision).await?;
        }
    }
    Ok(())
}

/// Records that this database has seen the starter. Returns whether this is the first time.
async fn record_if_new(tx: &mut PgConnection, kind: &str, name: &str) -> sqlx::Result<bool> {
    let inserted = sqlx::query!(
        "INSERT INTO starters (name) VALUES ($1 || ' ' || $2) ON CONFLICT DO NOTHING",
        kind,
        name
    )
    .execute(tx)
    .await?;
    Ok(inserted.rows_affected() == 1)
}
