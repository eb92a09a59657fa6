//! Checks what a server depends on, as that server would meet it, and says how to mend each fault.

use std::fmt::Display;

use anyhow::{Result, ensure};
use waypost_api::DEFAULT_ROUTE;
use waypost_core::config::Config;
use waypost_server::app::Core;
use waypost_store::auth::Caller;
use waypost_store::db::{Database, Location, schema};
use waypost_tools::{Sandbox, ToolNames, skills};

use super::terminal;

#[derive(Default)]
struct Findings {
    faults: usize,
}

pub async fn run(config: &Config) -> Result<()> {
    let mut findings = Findings::default();
    match async { Database::connect(Location::find_existing(config)?, config).await }.await {
        Ok(database) => {
            let examined = findings.examine(&database, config).await;
            database.close().await;
            examined?;
        }
        Err(error) => findings.note(
            "Database",
            Err(format!(
                "{error:#} Check that Postgres runs, and that the settings are the server's."
            )),
        )?,
    }
    ensure!(
        findings.faults == 0,
        "{} to mend.",
        if findings.faults == 1 {
            "One thing".to_owned()
        } else {
            format!("{} things", findings.faults)
        }
    );
    terminal::print("All is well.\n")
}

impl Findings {
    async fn examine(&mut self, database: &Database, config: &Config) -> Result<()> {
        let pool = &database.pool;
        match schema::version(&mut *pool.acquire().await?).await {
            Ok(version) if version == schema::newest() => self.note(
                "Database",
                Ok(format!("Postgres {}, migrated.", database.major)),
            )?,
            Ok(_) => {
                return self.note(
                    "Database",
                    Err(
                        "It is not migrated yet. Start this Waypost once, then check again."
                            .to_owned(),
                    ),
                );
            }
            Err(error) => return self.note("Database", Err(error.to_string())),
        }
        let core = match Core::open(pool, config).await {
            Ok(core) => core,
            Err(error) => return self.note("Secret key", Err(format!("{error:#}"))),
        };
        self.note(
            "Secret key",
            Ok(format!("In {}.", core.secrets.key().place())),
        )?;
        let (by, providers) = (
            Caller::for_upkeep(pool).await?,
            core.gateway.providers().await?,
        );
        let is_enabled = |name: &String| {
            providers
                .iter()
                .any(|provider| provider.name == *name && provider.enabled)
        };
        for secret in core.secrets.list().await? {
            if secret.also_used_by.is_empty() && !secret.used_by.iter().any(is_enabled) {
                continue;
            }
            let mend = match secret.reference.split_once(':') {
                Some(("env", _)) => "Set it where Waypost is started.",
                Some(("file", _)) => "Put the key in that file, readable by Waypost's user.",
                _ => "Paste it on the Secrets page.",
            };
            let outcome = secret.problem.map_or(Ok("It resolves.".to_owned()), |why| {
                Err(format!("{why} {mend}"))
            });
            self.note(format!("Secret {}", secret.reference), outcome)?;
        }
        for provider in providers.iter().filter(|provider| provider.enabled) {
            let outcome = match core.gateway.test_routed_models(&by, &provider.name).await {
                Ok(found) if found.ok => Ok(found.message),
                Ok(found) => Err(format!(
                    "{} Change it on the Providers page.",
                    found.message
                )),
                Err(error) => Err(error.message),
            };
            self.note(format!("Provider {}", provider.name), outcome)?;
        }
        let route = core
            .gateway
            .can_answer(DEFAULT_ROUTE)
            .then(|| "It has a model.".to_owned());
        self.note(
            "Route default",
            route.ok_or(
                "No model on it can be asked. Add a provider, or mend it on the Routes page."
                    .to_owned(),
            ),
        )?;
        let connection = &mut *pool.acquire().await?;
        let (skills, tools) = (
            skills::read(connection, &[]).await?,
            ToolNames::read(connection).await?,
        );
        for agent in waypost_agents::all(connection)
            .await?
            .iter()
            .filter(|agent| agent.enabled)
        {
            for name in agent
                .skills
                .iter()
                .filter(|name| skills.iter().all(|skill| skill.name != **name))
            {
                let mend = format!(
                    "There is no skill “{name}”. Add it, or take it off the agent on the Agents page."
                );
                self.note(format!("Agent {}", agent.name), Err(mend))?;
            }
            for (_, error) in tools.dangling(agent) {
                let mend = format!(
                    "{} Add its MCP server, or take it off the agent on the Agents page.",
                    error.message
                );
                self.note(format!("Agent {}", agent.name), Err(mend))?;
            }
        }
        for (name, outcome) in waypost_knowledge::examine_folders(pool, config).await? {
            let outcome = outcome.map_err(|why| {
                format!("{why} Put it where Waypost's user can read it, or change it on the Knowledge page.")
            });
            self.note(
                format!("Source {name}"),
                outcome.map(|files| format!("Files found: {files}.")),
            )?;
        }
        let is_needed = providers.iter().any(|provider| {
            provider.enabled
                && provider
                    .worker
                    .as_ref()
                    .is_some_and(|worker| worker.sandbox)
        });
        self.note(
            "Sandbox",
            match core.gateway.try_sandbox().await {
                Ok(()) => Ok("It can be made.".to_owned()),
                Err(why) if is_needed => Err(why),
                Err(_) => Ok("It cannot be made here, and no provider needs it.".to_owned()),
            },
        )?;
        if Sandbox::is_needed(connection).await? {
            let outcome = match Sandbox::new(config).problem().await {
                None => Ok("Their programs cannot see Waypost's data.".to_owned()),
                Some(why) => Err(format!(
                    "Their programs can read Waypost's data and secrets. {why}"
                )),
            };
            self.note("MCP servers", outcome)?;
        }
        core.runs.close().await;
        Ok(())
    }

    fn note(&mut self, subject: impl Display, outcome: Result<String, String>) -> Result<()> {
        self.faults += usize::from(outcome.is_err());
        terminal::print(&match outcome {
            Ok(text) => format!("ok    {subject}: {text}\n"),
            Err(text) => format!("MEND  {subject}: {text}\n"),
        })
    }
}
