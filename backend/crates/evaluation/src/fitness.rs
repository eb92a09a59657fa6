//! What is refused before an eval begins, as it would cost money and pass for a poor model.

use std::collections::HashSet;

use waypost_api::{BuiltInTool, CLASSIFY_ROUTE, Eval, Fields, Suite};
use waypost_core::error::{Error, Result};
use waypost_text::words::folded;

use super::Evals;
use super::file::list;
use super::runner::Bench;

impl Bench {
    /// What is to be measured must be there.
    pub(super) async fn require_subject(&self) -> Result<()> {
        let (
            Evals {
                gateway,
                decisions,
                knowledge,
                ..
            },
            Eval { suite, route, .. },
        ) = (&self.evals, &self.eval);
        let is_decided = *suite == Suite::Decisions
            || (*suite == Suite::Triage && route.is_none() && decisions.settings().await?.triage);
        if is_decided {
            return gateway
                .decider()
                .map(drop)
                .map_err(|error| Error::invalid("suite", error.message));
        }
        let usual = if suite.is_answered() {
            Some(&*self.agent.route)
        } else {
            (*suite == Suite::Triage).then_some(CLASSIFY_ROUTE)
        };
        if let Some(route) = route
            .as_deref()
            .or(usual)
            .filter(|route| !gateway.can_answer(route))
        {
            return Err(Error::invalid(
                "route",
                format!("The route “{route}” has no model. Give it one, or choose another route."),
            ));
        }
        let needed: &[_] = match suite {
            Suite::Agent | Suite::Injection => &[BuiltInTool::Search, BuiltInTool::Read],
            Suite::Status => &[BuiltInTool::Status],
            _ => &[],
        };
        if let Some(tool) = needed.first().filter(|_| {
            !self.agent.use_tools
                || needed
                    .iter()
                    .all(|tool| !self.agent.may_call(tool.as_str()))
        }) {
            return Err(Error::invalid(
                "agent",
                format!(
                    "“{}” may not call {tool}, which this suite is about.",
                    self.agent.name
                ),
            ));
        }
        if matches!(suite, Suite::Agent | Suite::Retrieval)
            && self.fixtures.is_empty()
            && knowledge.names_for(&self.by).is_empty()
        {
            return Err(Error::invalid(
                "set",
                "The set has no fixtures, and there is no source to search in their place.",
            ));
        }
        Ok(())
    }

    /// Each label must name something that could be the answer.
    pub(super) async fn require_labels(&self, cases: &[Fields]) -> Result<()> {
        let agents = if self.eval.suite == Suite::Dispatch {
            self.rivals().await?
        } else {
            Vec::new()
        };
        let paths: HashSet<_> = self
            .fixtures
            .iter()
            .filter_map(|row| row.get("path"))
            .map(|path| bare(path))
            .collect();
        for (case, number) in cases.iter().zip(1..) {
            let checked = match self.eval.suite {
                Suite::Dispatch => match case.get("agent").filter(|name| {
                    agents
                        .iter()
                        .all(|agent| folded(&agent.name) != folded(name))
                }) {
                    Some(name) => Err(Error::not_found("enabled agent", name)),
                    None => Ok(()),
                },
                Suite::Decisions => self.asked(case).await.map(drop),
                Suite::Agent | Suite::Retrieval if !paths.is_empty() => {
                    match list(case.get("source").or(case.get("relevant")))
                        .into_iter()
                        .find(|label| !paths.contains(&bare(label)))
                    {
                        Some(label) => Err(Error::not_found("fixture", label)),
                        None => Ok(()),
                    }
                }
                _ => Ok(()),
            };
            checked.map_err(|error| {
                Error::invalid("set", format!("Case {number} cannot be run. {error}"))
            })?;
        }
        Ok(())
    }
}

fn bare(path: &str) -> String {
    folded(path).trim_end_matches(".md").to_owned()
}
