//! Tries a route's entries in turn. This is the one layer that tries again, and only before any content.

use std::time::Duration;

use chrono::{DateTime, Utc};
use waypost_api::{Model, ModelKind, Provider, Purpose, Reason, Strategy};

use super::Gateway;
use super::attempt::Miss;
use super::drivers::{Cause, Fault};
use super::plan::Planned;
use crate::prompt::Prompt;
use crate::runs::{EarlyEnd, NewStep, Run};

/// The wait before a retry when the provider named none, and the longest that one can ask for.
const RETRY_WAIT: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(5));

/// One request on its way down a route.
struct Asking<'a> {
    gateway: &'a Gateway,
    run: &'a Run,
    route: &'a str,
    purpose: Purpose,
    prompt: &'a Prompt,
    /// Sentences on the entries passed over since the last step.
    passed_over: Vec<String>,
    failures: Vec<String>,
}

impl Gateway {
    /// Streams one reply into the run's output.
    pub async fn ask(&self, run: &Run, route: &str, purpose: Purpose, prompt: &Prompt) -> Result<(), EarlyEnd> {
        let (catalog, now) = (self.catalog.get(), Utc::now());
        let mut entries = catalog.usable(route, ModelKind::Chat).map_err(EarlyEnd::Failed)?;
        let settings = catalog.route(route).map_err(|error| EarlyEnd::Failed(error.message))?;
        let mut passed_over = Vec::new();
        entries.retain(|(provider, model)| {
            let lack = lack(model, prompt);
            passed_over.extend(lack.map(|lack| format!("{} was skipped: it {lack}.", name(provider, model))));
            lack.is_none()
        });
        let chat = run.chat.filter(|_| purpose == Purpose::Answer);
        let plan = self.plan(route, settings.strategy, &entries, chat, now).await?;
        passed_over.extend(plan.iter().skip(1).filter_map(|entry| held_back(entry, settings.strategy, now)));

        let mut asking = Asking { gateway: self, run, route, purpose, prompt, passed_over, failures: Vec::new() };
        if asking.down(&plan, settings.retries).await? {
            return Ok(());
        }
        let causes = [asking.failures, asking.passed_over].concat().join(" ");
        Err(EarlyEnd::Failed(format!("The route “{route}” gave no answer. {causes}")))
    }
}

impl Asking<'_> {
    /// Gives whether an entry answered.
    async fn down(&mut self, plan: &[Planned<'_>], retries: i32) -> Result<bool, EarlyEnd> {
        let mut overflowed = None;
        // Of the entries with a passing fault, the one that can be asked again soonest.
        let mut again: Option<(&Planned<'_>, Duration)> = None;
        for entry in plan {
            if entry.model.context_tokens.is_some_and(|window| Some(window) <= overflowed) {
                self.passed_over
                    .push(format!("{} was skipped: its context is no larger.", name(entry.provider, entry.model)));
                continue;
            }
            let Some(fault) = self.attempt(entry, entry.place.reason).await? else { return Ok(true) };
            match fault.cause {
                Cause::RequestRefused => return Ok(false),
                Cause::ContextOverflow => overflowed = overflowed.max(entry.model.context_tokens),
                _ => {
                    again = again
                        .into_iter()
                        .chain(wait_after(&fault).map(|wait| (entry, wait)))
                        .min_by_key(|(_, wait)| *wait)
                }
            }
        }
        for _ in 0..retries {
            let Some((entry, wait)) = again else { break };
            tokio::select! {
                () = tokio::time::sleep(wait.min(RETRY_WAIT.1)) => {}
                end = self.run.halted() => return Err(end),
            }
            let Some(fault) = self.attempt(entry, Reason::Retry).await? else { return Ok(true) };
            again = wait_after(&fault).map(|wait| (entry, wait));
        }
        Ok(false)
    }

    /// Gives the fault, or `None` if the entry answered.
    async fn attempt(&mut self, entry: &Planned<'_>, reason: Reason) -> Result<Option<Fault>, EarlyEnd> {
        let Planned { provider, model, place, .. } = *entry;
        self.gateway.statistics.update(&provider.name, &model.id, |health| health.tried(Utc::now()));
        let note = Some(std::mem::take(&mut self.passed_over).join(" ")).filter(|note| !note.is_empty());
        let (purpose, route) = (self.purpose, Some(self.route));
        let new = NewStep { purpose, reason, score: place.score, note, route, provider: &provider.name, model };
        match self.gateway.attempt(self.run.step(new).await?, provider, &Default::default(), self.prompt).await {
            Ok(_) => Ok(None),
            Err(Miss::Ended(end)) => Err(end),
            Err(Miss::NotOpened(fault)) => {
                let failure = format!("{}: {fault}", name(provider, model));
                if !self.failures.contains(&failure) {
                    self.failures.push(failure);
                }
                Ok(Some(fault))
            }
        }
    }
}

/// `None` if waiting would not help.
fn wait_after(fault: &Fault) -> Option<Duration> {
    fault.cause.may_pass().then(|| fault.retry_after.unwrap_or(RETRY_WAIT.0))
}

/// What the prompt needs and the model is known not to have.
fn lack(model: &Model, prompt: &Prompt) -> Option<&'static str> {
    if model.tools == Some(false) && !prompt.tools.is_empty() {
        return Some("calls no tools");
    }
    (model.images == Some(false) && prompt.has_images()).then_some("reads no images")
}

fn held_back(entry: &Planned<'_>, strategy: Strategy, now: DateTime<Utc>) -> Option<String> {
    let why = match entry.health.cooling_until(now) {
        Some(_) => "was cooling down",
        None if strategy != Strategy::Ordered && entry.health.is_failing(now) => {
            "had failed most of its recent requests"
        }
        None => return None,
    };
    Some(format!("{} {why}.", name(entry.provider, entry.model)))
}

fn name(provider: &Provider, model: &Model) -> String {
    format!("{} via {}", model.id, provider.name)
}
