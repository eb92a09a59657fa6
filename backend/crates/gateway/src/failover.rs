//! Tries a route's entries in turn. This is the one layer that tries again, and only before any content.

use std::time::Duration;

use chrono::{DateTime, Utc};
use waypost_api::{EMBEDDING_ROUTE, Model, Provider, Purpose, Reason, Route, Strategy};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::prompt::Prompt;
use waypost_runs::{EarlyEnd, NewStep, Run};

use super::attempt::Miss;
use super::drivers::{Cause, Fault, Report};
use super::plan::Planned;
use super::{Catalog, Gateway, Request, Texts};

/// The wait before a retry when the provider named none, and the longest that one can ask for.
const RETRY_WAIT: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(5));

/// One request on its way down a route.
pub(super) struct Asking<'a> {
    gateway: &'a Gateway,
    run: &'a Run,
    route: &'a Route,
    purpose: Purpose,
    pub request: Request<'a>,
    /// For the whole of the next attempt.
    pub limit: Option<Duration>,
    /// Sentences on the entries passed over since the last step.
    passed_over: Vec<String>,
    /// Why each entry that could not take the request could not.
    unfit: Vec<Error>,
    failures: Vec<(String, Fault)>,
    /// Of the entry that answered.
    pub report: Report,
}

impl Gateway {
    /// Streams one reply into the run's output, and to its caller.
    pub async fn ask(
        &self,
        run: &Run,
        route: &str,
        purpose: Purpose,
        request: Request<'_>,
    ) -> Result<(), EarlyEnd> {
        self.send(run, route, purpose, request).await.map(drop)
    }

    /// The text of one reply, for a purpose that stays out of the run's output.
    pub async fn ask_aside(
        &self,
        run: &Run,
        route: &str,
        purpose: Purpose,
        prompt: &Prompt,
    ) -> Result<String, EarlyEnd> {
        Ok(self
            .send(run, route, purpose, Request::Prompt(prompt))
            .await?
            .said)
    }

    /// One vector for each text, from the `embedding` route.
    pub async fn embed(&self, run: &Run, texts: Texts<'_>) -> Result<Vec<Vec<f32>>, EarlyEnd> {
        Ok(self
            .send(
                run,
                EMBEDDING_ROUTE,
                Purpose::Embedding,
                Request::Texts(texts),
            )
            .await?
            .vectors)
    }

    async fn send(
        &self,
        run: &Run,
        route: &str,
        purpose: Purpose,
        request: Request<'_>,
    ) -> Result<Report, EarlyEnd> {
        let catalog = self.catalog.get();
        let (mut asking, plan) = self.prepare(&catalog, run, route, purpose, request).await?;
        if asking.down(&plan).await? {
            Ok(asking.report)
        } else {
            Err(asking.verdict().into())
        }
    }

    pub(super) async fn prepare<'a>(
        &'a self,
        catalog: &'a Catalog,
        run: &'a Run,
        route: &str,
        purpose: Purpose,
        request: Request<'a>,
    ) -> Result<(Asking<'a>, Vec<Planned<'a>>), EarlyEnd> {
        run.require_going()?;
        let now = Utc::now();
        let mut entries = catalog
            .usable(route, request.kind())
            .map_err(|why| Error::new(Kind::Unavailable, why))?;
        let route = catalog.route(route)?;
        let (limit, passed_over, unfit, failures, report) = Default::default();
        let mut asking = Asking {
            gateway: self,
            run,
            route,
            purpose,
            request,
            limit,
            passed_over,
            unfit,
            failures,
            report,
        };
        entries.retain(|(provider, model)| asking.admits(provider, model));
        let chat = run
            .chat
            .filter(|_| matches!(purpose, Purpose::Answer | Purpose::Repair));
        let plan = self
            .plan(&route.name, route.strategy, &entries, chat, now)
            .await?;
        asking.passed_over.extend(
            plan.iter()
                .skip(1)
                .filter_map(|entry| held_back(entry, route.strategy, now)),
        );
        Ok((asking, plan))
    }
}

impl Asking<'_> {
    fn admits(&mut self, provider: &Provider, model: &Model) -> bool {
        let checked = match self.run.is_capped() && model.blended_price().is_none() {
            _ if !provider.serves(self.run.owner()) => Err(Error::new(
                Kind::Forbidden,
                "it serves only the admin who owns it.",
            )),
            true => Err(Error::new(
                Kind::Forbidden,
                "it has no price, so a cap could not count it.",
            )),
            false => self.request.check(provider, model),
        };
        let Err(why) = checked else { return true };
        self.pass_over(provider, model, &why.message);
        self.unfit.push(why);
        false
    }

    pub fn pass_over(&mut self, provider: &Provider, model: &Model, why: &str) {
        self.passed_over
            .push(format!("{} was skipped: {why}", name(provider, model)));
    }

    pub fn has_tried(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Gives whether an entry answered.
    async fn down(&mut self, plan: &[Planned<'_>]) -> Result<bool, EarlyEnd> {
        let mut overflowed = None;
        // Of the entries with a passing fault, the one that can be asked again soonest.
        let mut again: Option<(&Planned<'_>, Duration)> = None;
        for entry in plan {
            if entry
                .model
                .context_tokens
                .is_some_and(|window| Some(window) <= overflowed)
            {
                self.pass_over(entry.provider, entry.model, "its context is no larger.");
                continue;
            }
            let Some(fault) = self.attempt(entry, entry.place.reason).await? else {
                return Ok(true);
            };
            match fault.cause {
                Cause::RequestRefused => return Ok(false),
                Cause::ContextOverflow => overflowed = overflowed.max(entry.model.context_tokens),
                _ => {
                    again = again
                        .into_iter()
                        .chain(wait_after(fault).map(|wait| (entry, wait)))
                        .min_by_key(|(_, wait)| *wait)
                }
            }
        }
        for _ in 0..self.route.retries {
            let Some((entry, wait)) = again.filter(|_| !self.request.is_awaited()) else {
                break;
            };
            self.run
                .unless_halted(tokio::time::sleep(wait.min(RETRY_WAIT.1)))
                .await?;
            let Some(fault) = self.attempt(entry, Reason::Retry).await? else {
                return Ok(true);
            };
            again = wait_after(fault).map(|wait| (entry, wait));
        }
        Ok(false)
    }

    /// Gives the fault, or `None` if the entry answered.
    pub async fn attempt(
        &mut self,
        entry: &Planned<'_>,
        reason: Reason,
    ) -> Result<Option<&Fault>, EarlyEnd> {
        let Planned {
            provider,
            model,
            place,
            ..
        } = *entry;
        self.gateway
            .statistics
            .update(&provider.name, &model.id, |health| health.tried(Utc::now()));
        let note =
            Some(std::mem::take(&mut self.passed_over).join(" ")).filter(|note| !note.is_empty());
        let (purpose, route) = (self.purpose, Some(self.route.name.as_str()));
        let estimate = self.request.reservation(self.run, provider, model);
        let new = NewStep {
            purpose,
            reason,
            score: place.score,
            note,
            route,
            provider: &provider.name,
            model,
            estimate,
        };
        match self
            .gateway
            .attempt(
                self.run.step(new).await?,
                provider,
                &Default::default(),
                self.request,
                self.limit,
            )
            .await
        {
            Ok(report) => {
                self.report = report;
                Ok(None)
            }
            Err(Miss::Ended(end)) => Err(end),
            Err(Miss::NotOpened(fault)) => {
                self.failures
                    .push((format!("{}: {fault}", name(provider, model)), fault));
                Ok(self.failures.last().map(|(_, fault)| fault))
            }
        }
    }

    /// Every cause, under the kind that tells a program what it can do about them.
    pub fn verdict(self) -> Error {
        let mut sentences: Vec<&str> = Vec::new();
        for sentence in self
            .failures
            .iter()
            .map(|(sentence, _)| sentence)
            .chain(&self.passed_over)
        {
            sentences
                .extend(Some(sentence.as_str()).filter(|sentence| !sentences.contains(sentence)));
        }
        let message = format!(
            "The route “{}” gave no answer. {}",
            self.route.name,
            sentences.join(" ")
        );
        let faults = || self.failures.iter().map(|(_, fault)| fault);
        let Some(last) = faults().next_back() else {
            let first = self
                .unfit
                .into_iter()
                .next()
                .unwrap_or_else(|| Error::new(Kind::NoAnswer, ""));
            return Error { message, ..first };
        };
        let is_shared = last.cause == Cause::RequestRefused
            || faults().all(|fault| fault.cause.kind() == last.cause.kind());
        let kind = if is_shared {
            last.cause.kind()
        } else {
            Kind::NoAnswer
        };
        let retry_after = faults()
            .filter_map(|fault| fault.retry_after)
            .min()
            .filter(|_| kind == Kind::RateLimited);
        let field = faults()
            .all(Fault::is_about_tools)
            .then(|| "tools".to_owned());
        Error {
            retry_after,
            field,
            ..Error::new(kind, message)
        }
    }
}

/// `None` if waiting would not help.
fn wait_after(fault: &Fault) -> Option<Duration> {
    fault
        .cause
        .may_pass()
        .then(|| fault.retry_after.unwrap_or(RETRY_WAIT.0))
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
