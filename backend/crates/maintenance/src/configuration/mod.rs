//! Providers, routes, agents, skills and budgets as one file. Applying it goes through the checks that the API makes.

mod file;

use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgPool};
use waypost_api::{
    AgentWork, Budgets, ConfigurationPlan, Difference, ModelKind, Route, system_route_kind,
};
use waypost_core::error::{Error, Kind, Result};
use waypost_store::auth::Caller;
use waypost_store::db::{self, Actor, Change};
use waypost_text::extract;
use waypost_tools::{ToolNames, skills};

use self::file::File;

pub const MAX_BYTES: usize = 32 << 20;

pub async fn export(pool: &PgPool) -> Result<String> {
    let mut tx = pool
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        .await?;
    let (provider, route) = waypost_gateway::declared(&mut tx).await?;
    let (agent, skill) = (
        waypost_agents::all(&mut tx).await?,
        skills::read(&mut tx, &[]).await?,
    );
    File {
        complete: true,
        budgets: Some(waypost_ledger::budgets(&mut *tx).await?),
        provider,
        route,
        agent,
        skill,
    }
    .render()
}

/// Makes the change without committing it, and gives what it comes to. A new worker becomes `owner`'s.
pub async fn stage(
    pool: &PgPool,
    by: &Actor,
    owner: &Caller,
    bytes: &[u8],
) -> Result<(Change, ConfigurationPlan)> {
    let text = extract::decode(bytes)
        .map_err(|why| Error::new(Kind::Malformed, format!("The file cannot be read. {why}")))?;
    let located = |error| file::located(&text, error);
    let file = File::parse(&text).map_err(located)?;
    let mut change = db::configure(pool, by).await?;
    let work_before = waypost_agents::work_of_all(&mut change).await?;
    let routes_before = waypost_gateway::routes_in(&mut change).await?;
    write(&mut change, owner, file).await.map_err(located)?;
    let warnings = warnings(&mut change, &work_before, &routes_before).await?;
    let differences = change.differences().await?;
    let version = version_of(&differences, &warnings)?;
    Ok((
        change,
        ConfigurationPlan {
            items: differences,
            next: None,
            warnings,
            version,
        },
    ))
}

/// Refuses a plan that is no longer the one that a dry run showed.
pub fn require_version(plan: &ConfigurationPlan, seen: &str) -> Result<()> {
    if plan.version == seen {
        return Ok(());
    }
    let message = "Nothing was applied: the configuration has changed since the preview, so the file would now do \
        something else. Look at the new difference first.";
    Err(Error::conflict(message))
}

fn version_of(differences: &[Difference], warnings: &[String]) -> Result<String> {
    let json = serde_json::to_vec(&(differences, warnings)).map_err(Error::internal)?;
    Ok(Sha256::digest(json)[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

/// Says what stops working: the work of each agent that is gone, and each route that has lost its last model.
async fn warnings(
    tx: &mut PgConnection,
    work_before: &[AgentWork],
    routes_before: &[Route],
) -> Result<Vec<String>> {
    let agents = waypost_agents::all(tx).await?;
    let is_removed = |work: &&AgentWork| agents.iter().all(|agent| agent.name != work.agent);
    let mut warnings: Vec<_> = work_before
        .iter()
        .filter(is_removed)
        .filter_map(AgentWork::warning)
        .collect();
    for route in waypost_gateway::routes_in(tx).await? {
        let had_models = routes_before
            .iter()
            .any(|before| before.name == route.name && !before.chain.is_empty());
        if had_models && route.chain.is_empty() {
            warnings.push(route.warning_if_emptied());
        }
    }
    Ok(warnings)
}

async fn write(tx: &mut PgConnection, owner: &Caller, file: File) -> Result<()> {
    let File {
        complete,
        budgets,
        provider,
        route,
        agent,
        skill,
    } = file;
    if let Some(budgets) = budgets.or(complete.then_some(Budgets {
        day_usd: None,
        month_usd: None,
    })) {
        waypost_ledger::write_budgets(tx, budgets)
            .await
            .map_err(|error| error.under("budgets"))?;
    }
    let earlier_skills = skills::read(tx, &[]).await?;
    skills::declare(tx, skill, complete).await?;
    let kept: Vec<_> = route.iter().map(|route| route.name.clone()).collect();
    waypost_gateway::declare(tx, owner, provider, route, complete).await?;

    // A route can go only after the agents that are on it, so those are checked against the routes that will stay.
    let (staying, leaving): (Vec<_>, Vec<_>) = (waypost_gateway::routes_in(tx).await?.into_iter())
        .partition(|route| {
            !complete || kept.contains(&route.name) || system_route_kind(&route.name).is_some()
        });
    let (skills, saved) = (skills::read(tx, &[]).await?, waypost_agents::all(tx).await?);
    let tools = ToolNames::read(tx).await?;
    for (at, agent) in agent.iter().enumerate() {
        let routes = [
            ("route", Some(&agent.route)),
            ("simple_route", agent.simple_route.as_ref()),
            ("review_route", agent.review_route.as_ref()),
        ];
        for (field, name) in routes
            .into_iter()
            .filter_map(|(field, name)| Some((field, name?)))
        {
            waypost_gateway::route_of_kind(&staying, name, ModelKind::Chat)
                .map_err(|error| error.at(format!("agent[{at}].{field}")))?;
        }
        // An agent keeps the name of a skill or a tool that was deleted earlier.
        let saved = saved.iter().find(|saved| saved.name == agent.name);
        let led_nowhere = |name: &String| {
            saved.is_some_and(|saved| saved.skills.contains(name))
                && earlier_skills.iter().all(|skill| skill.name != *name)
        };
        let is_known = |name: &String| {
            skills.iter().any(|skill| skill.name == name.trim()) || led_nowhere(name)
        };
        if let Some(place) = agent.skills.iter().position(|name| !is_known(name)) {
            return Err(Error::not_found("skill", &agent.skills[place])
                .blame(format!("agent[{at}].skills[{place}]")));
        }
        // The file holds no MCP servers, so it may be applied before they are added.
        for (name, error) in tools
            .dangling(agent)
            .into_iter()
            .filter(|(name, _)| !tools.awaits_server(name))
        {
            if !saved
                .iter()
                .flat_map(|saved| saved.tools.iter().chain(&saved.approval_allowlist))
                .any(|had| had == name)
            {
                return Err(error.under(&format!("agent[{at}]")));
            }
        }
    }
    waypost_agents::declare(tx, agent, complete).await?;
    Ok(waypost_gateway::remove_routes(tx, &leaving).await?)
}
