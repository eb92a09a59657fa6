//! Adds, changes and deletes agents, so that exactly one, an enabled one, is the default at every moment.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{Agent, AgentChoice, AgentWork, Choices};
use waypost_core::error::{Error, OnConstraint, Result};
use waypost_store::db::{self, Actor};

use super::Agents;
use super::check::checked;

impl Agents {
    pub async fn list(&self) -> Result<Vec<Agent>> {
        all(&mut *self.pool.acquire().await?).await
    }

    pub async fn choices(&self) -> Result<Choices> {
        let enabled = self.list().await?.into_iter().filter(|agent| agent.enabled);
        let agents = enabled.map(
            |Agent {
                 name,
                 description,
                 route,
                 ..
             }| AgentChoice {
                name,
                description,
                route,
            },
        );
        Ok(Choices {
            agents: agents.collect(),
            routes: self.gateway.choices(),
        })
    }

    pub async fn get(&self, name: &str) -> Result<Agent> {
        find(&mut *self.pool.acquire().await?, Some(name)).await
    }

    /// Counts what deleting the agent would stop.
    pub async fn work_of(&self, name: &str) -> Result<AgentWork> {
        let all = work_of_all(&mut *self.pool.acquire().await?).await?;
        all.into_iter()
            .find(|work| work.agent == name)
            .ok_or_else(|| Error::not_found("agent", name))
    }

    pub async fn add(&self, by: &Actor, sent: Agent) -> Result<Agent> {
        let mut tx = db::configure(&self.pool, by).await?;
        let agent = save(&mut tx, None, sent).await?;
        Ok(tx.commit().await.map(|()| agent)?)
    }

    pub async fn change(
        &self,
        by: &Actor,
        name: &str,
        edit: impl FnOnce(&Agent) -> Result<Agent>,
    ) -> Result<Agent> {
        let mut tx = db::configure(&self.pool, by).await?;
        let saved = find(&mut tx, Some(name)).await?;
        let changed = edit(&saved)?;
        if saved.is_default && !changed.is_default {
            return Err(is_the_default(name).at("is_default"));
        }
        if saved.is_default && !changed.enabled {
            return Err(is_the_default(name).at("enabled"));
        }
        let agent = save(&mut tx, Some(name), changed).await?;
        Ok(tx.commit().await.map(|()| agent)?)
    }

    /// Chats that had chosen it go back to the default agent.
    pub async fn delete(&self, by: &Actor, name: &str) -> Result<()> {
        let mut tx = db::configure(&self.pool, by).await?;
        if find(&mut tx, Some(name)).await?.is_default {
            return Err(is_the_default(name));
        }
        sqlx::query!("DELETE FROM agents WHERE name = $1", name)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

/// The named agent, or else the default one, if it may answer.
pub async fn answering(connection: &mut PgConnection, name: Option<&str>) -> Result<Agent> {
    let agent = find(connection, name)
        .await
        .map_err(|error| error.blame("agent"))?;
    if !agent.enabled {
        let message = format!(
            "The agent “{}” is disabled. Choose another, or enable it.",
            agent.name
        );
        return Err(Error::conflict(message).at("agent"));
    }
    Ok(agent)
}

/// The default first.
pub async fn all(connection: &mut PgConnection) -> Result<Vec<Agent>> {
    let agents = sqlx::query_scalar!(
        r#"SELECT to_jsonb(agents) AS "agent!: Json<Agent>" FROM agents ORDER BY NOT is_default, lower(name)"#
    );
    Ok(agents
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(|agent| agent.0)
        .collect())
}

/// Counts, for each agent, the schedules and unfinished missions that depend on it.
pub async fn work_of_all(connection: &mut PgConnection) -> sqlx::Result<Vec<AgentWork>> {
    let all = sqlx::query_as!(
        AgentWork,
        r#"WITH work AS (
               SELECT agent, owner_id, 'schedule' AS kind FROM schedules
               UNION ALL
               SELECT agent, owner_id, 'mission' FROM missions WHERE status IN ('running', 'waiting', 'paused'))
           SELECT a.name AS "agent!", count(*) FILTER (WHERE kind = 'schedule') AS "schedules!",
                  count(*) FILTER (WHERE kind = 'mission') AS "missions!",
                  array_remove(array_agg(DISTINCT u.name), NULL) AS "owners!"
           FROM agents a LEFT JOIN work ON agent = a.name LEFT JOIN users u ON u.id = owner_id
           GROUP BY a.name ORDER BY a.name"#
    );
    all.fetch_all(connection).await
}

pub(super) async fn find(connection: &mut PgConnection, name: Option<&str>) -> Result<Agent> {
    let agent = sqlx::query_scalar!(
        r#"SELECT to_jsonb(agents) AS "agent!: Json<Agent>" FROM agents WHERE name = $1 OR ($1 IS NULL AND is_default)"#,
        name
    );
    let agent = agent.fetch_optional(connection).await?;
    agent
        .map(|agent| agent.0)
        .ok_or_else(|| Error::not_found("agent", name.unwrap_or_default()))
}

pub(super) async fn save(
    tx: &mut PgConnection,
    saved_as: Option<&str>,
    sent: Agent,
) -> Result<Agent> {
    let agent = checked(sent, &waypost_gateway::routes_in(tx).await?)?;
    if agent.is_default && !agent.enabled {
        return Err(
            Error::conflict("A disabled agent cannot be the default. Enable it as well.")
                .at("is_default"),
        );
    }
    if agent.is_default {
        sqlx::query!("UPDATE agents SET is_default = false WHERE is_default")
            .execute(&mut *tx)
            .await?;
    }
    sqlx::query!(
        "WITH sent AS (SELECT * FROM jsonb_populate_record(NULL::agents, $2)),
              changed AS (UPDATE agents SET (name, description, prompt_overlay, route, simple_route, review_route,
                                             skills, tools, use_tools, memory, examples, budget_usd,
                                             approval_allowlist, is_default, enabled) = (SELECT * FROM sent)
                          WHERE name = $1)
         INSERT INTO agents SELECT * FROM sent WHERE $1 IS NULL",
        saved_as,
        Json(&agent) as _
    )
    .execute(&mut *tx)
    .await
    .on_constraints(|broken| {
        matches!(broken, "agents_pkey" | "agents_name_unique").then(|| Error::name_taken("agent", &agent.name))
    })?;
    Ok(agent)
}

/// Saves each. Unless one is marked as the default, that stays who it is. If `is_complete`, other agents are removed.
pub async fn declare(tx: &mut PgConnection, sent: Vec<Agent>, is_complete: bool) -> Result<()> {
    let saved = all(tx).await?;
    let mut marked = sent
        .iter()
        .enumerate()
        .filter(|(_, agent)| agent.is_default);
    let default = marked
        .next()
        .map(|(_, agent)| agent)
        .or(saved.first())
        .map(|agent| agent.name.clone())
        .unwrap_or_default();
    let names: Vec<_> = sent.iter().map(|agent| agent.name.clone()).collect();
    if let Some((at, _)) = marked.next() {
        return Err(Error::invalid(
            format!("agent[{at}].is_default"),
            format!("Only one agent is the default, and “{default}” is."),
        ));
    } else if is_complete && !names.contains(&default) {
        return Err(Error::invalid(
            "complete",
            "A complete file needs an agent with is_default = true.",
        ));
    }
    sqlx::query!(
        "DELETE FROM agents WHERE $1 AND name <> ALL($2)",
        is_complete,
        &names
    )
    .execute(&mut *tx)
    .await?;
    for (at, (agent, name)) in sent.into_iter().zip(&names).enumerate() {
        let saved_as = saved
            .iter()
            .any(|saved| saved.name == *name)
            .then_some(name.as_str());
        save(
            tx,
            saved_as,
            Agent {
                is_default: *name == default,
                ..agent
            },
        )
        .await
        .map_err(|error| error.under(&format!("agent[{at}]")))?;
    }
    Ok(())
}

fn is_the_default(name: &str) -> Error {
    Error::conflict(format!(
        "“{name}” is the default agent. Make another one the default first."
    ))
}
