//! An agent at one stage of a mission: the chat's own loop, taken up where an earlier run of that stage left off.

use waypost_api::{Agent, Finish, Part, Parts, Reference};
use waypost_core::error::Result;
use waypost_core::prompt::Prompt;
use waypost_runs::{EarlyEnd, Run};
use waypost_store::auth::Caller;
use waypost_tools::{Addresses, MissionStage, Wanted};

use super::Agents;
use super::answer::{Answering, last_reply};
use super::tiers::{instructed, skills_for};

pub struct Assignment<'a> {
    pub by: &'a Caller,
    pub agent: &'a Agent,
    pub route: &'a str,
    pub request: String,
    /// The person's own words in it, and what earlier stages read. Only their addresses may be fetched.
    pub typed: String,
    pub found: &'a [Reference],
    pub carried: Parts,
    /// `None` for one without tools or skills.
    pub stage: Option<MissionStage>,
}

pub enum Outcome {
    /// Its last words, and what it read.
    Replied(String, Vec<Reference>),
    /// A call of its waits for a person.
    Asks,
}

impl Agents {
    pub async fn work(&self, run: &Run, assignment: Assignment<'_>) -> Result<Outcome, EarlyEnd> {
        let Assignment {
            by,
            agent,
            route,
            request,
            typed,
            found,
            carried,
            stage,
        } = assignment;
        let (skills, inlined) = if stage.is_some() {
            skills_for(&self.pool, agent).await?
        } else {
            Default::default()
        };
        let (mut prompt, mut addresses) = (Prompt::default(), Addresses::default());
        prompt.push_message(Parts(vec![Part::text(request)]));
        addresses.add_typed(&typed);
        addresses.add_found(found.iter().chain(&carried.read()));
        let mut toolbox = None;
        if stage.is_some() {
            run.unless_halted(self.tools.started()).await?;
            toolbox = self
                .tools
                .toolbox(Wanted {
                    by,
                    agent,
                    skills,
                    addresses,
                    stage,
                })
                .await?;
        }
        toolbox
            .iter_mut()
            .for_each(|toolbox| toolbox.count_made(carried.tool_results().count()));

        let mut answering = Answering {
            agents: self,
            run,
            route,
            history: instructed(prompt, agent, inlined.as_ref()),
            toolbox,
            carried,
        };
        answering.converse(&agent.name).await?;
        let output = answering.output();
        let last = last_reply(&output);
        Ok(
            if last.tool_calls().next().is_some() && answering.toolbox.is_some() {
                Outcome::Asks
            } else {
                // Before the text, since what follows a list of sources would be read as part of it.
                let warning = run
                    .last_finish()
                    .and_then(Finish::warning)
                    .map(|text| format!("*{text}*\n\n"));
                Outcome::Replied(
                    warning.unwrap_or_default() + last.text().trim(),
                    output.read(),
                )
            },
        )
    }

    /// Of those that a mission's parts would have.
    pub async fn tool_names(
        &self,
        by: &Caller,
        agent: &Agent,
        stage: MissionStage,
    ) -> Result<Vec<String>> {
        let wanted = Wanted {
            by,
            agent,
            skills: Vec::new(),
            addresses: Addresses::default(),
            stage: Some(stage),
        };
        let mut prompt = Prompt::default();
        self.tools
            .toolbox(wanted)
            .await?
            .inspect(|toolbox| toolbox.equip(&mut prompt));
        Ok(prompt.tools.into_iter().map(|tool| tool.name).collect())
    }
}
