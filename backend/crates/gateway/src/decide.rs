//! Decisions go to the one entry of the route `decide`, once. Thresholds are tuned to one model, so no other may answer.

use waypost_api::{DECIDE_ROUTE, Driver, Entry, Model, ModelKind, Provider, Purpose, Reason};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field::excerpt;
use waypost_core::usage::Usage;
use waypost_protocols::{Odds, Questions};
use waypost_runs::{EarlyEnd, NewStep, Run};

use super::attempt::Miss;
use super::drivers::{Cause, MAX_LETTERS};
use super::{Gateway, Request};

/// What clients send when they leave the choice to the server.
pub const ANY_DECISION_MODEL: &str = "jev-latest";

/// The entry as it was when a decision began, so that one which takes several requests keeps to it.
pub struct Decider {
    provider: Provider,
    pub model: Model,
}

#[derive(Default)]
pub struct Answered {
    /// The name under which the model answered.
    pub version: String,
    /// One for each question.
    pub odds: Vec<Odds>,
    pub usage: Option<Usage>,
}

impl Gateway {
    pub fn decider(&self) -> Result<Decider> {
        let catalog = self.catalog.get();
        let entries = catalog
            .usable(DECIDE_ROUTE, catalog.route(DECIDE_ROUTE)?.kind)
            .map_err(undecided)?;
        Ok(Decider {
            provider: entries[0].0.clone(),
            model: entries[0].1.clone(),
        })
    }

    /// Even if it is disabled.
    pub fn decide_entry(&self) -> Option<Entry> {
        self.catalog
            .get()
            .route(DECIDE_ROUTE)
            .ok()?
            .chain
            .first()
            .cloned()
    }

    /// Each of `calls` is the number of questions in one request. A chat model takes them one by one.
    pub async fn decide(
        &self,
        run: &Run,
        decider: &Decider,
        purpose: Purpose,
        questions: &Questions,
        calls: Vec<usize>,
    ) -> Result<Answered, EarlyEnd> {
        let Decider { provider, model } = decider;
        if run.is_capped() && model.blended_price().is_none() {
            return Err(Error::new(
                Kind::Forbidden,
                format!("{decider} has no price, so a cap could not count it."),
            )
            .into());
        }
        let (mut answered, mut usages) = (Answered::default(), Vec::new());
        for count in if decider.is_calibrated() {
            calls
        } else {
            vec![1; questions.all.len()]
        } {
            let request = Request::Questions(
                &questions.state,
                &questions.all[answered.odds.len()..][..count],
            );
            let (reason, route) = (Reason::WrittenOrder, Some(DECIDE_ROUTE));
            let estimate = request.reservation(run, provider, model);
            let step = run.step(NewStep {
                purpose,
                reason,
                score: None,
                note: None,
                route,
                provider: &provider.name,
                model,
                estimate,
            });
            let report = match self
                .attempt(step.await?, provider, &Default::default(), request, None)
                .await
            {
                Ok(report) => report,
                Err(Miss::NotOpened(fault)) => {
                    let error = undecided(format!("{decider}: {fault}"));
                    return Err(if fault.cause == Cause::ContextOverflow {
                        error.at("state")
                    } else {
                        error
                    }
                    .into());
                }
                Err(Miss::Ended(end)) => return Err(end),
            };
            let version = excerpt(report.model.as_ref().unwrap_or(&model.id), 256);
            if !answered.odds.is_empty() && version != answered.version {
                return Err(undecided(format!(
                    "{decider} answered as both {} and {version}.",
                    answered.version
                ))
                .into());
            }
            if decider.is_calibrated()
                && number_in(&model.id)
                    .zip(number_in(&version))
                    .is_some_and(|(pinned, own)| {
                        !format!("{own}.").starts_with(&format!("{pinned}."))
                    })
            {
                return Err(undecided(format!(
                    "{decider} answered as {version}, which is another version."
                ))
                .into());
            }
            answered.version = version;
            answered.odds.extend(report.odds);
            usages.push(report.usage);
        }
        answered.usage = usages
            .into_iter()
            .try_fold(Usage::default(), |sum, usage| Some(sum + usage?));
        Ok(answered)
    }
}

impl Decider {
    pub fn entry(&self) -> Entry {
        Entry {
            provider: self.provider.name.clone(),
            model: self.model.id.clone(),
        }
    }

    pub fn is_calibrated(&self) -> bool {
        self.provider.driver == Driver::SystemOne
    }

    /// A host may put its vendor before the id.
    pub fn require_meant(&self, pinned: &str) -> Result<()> {
        let bare = |id: &str| id.trim().rsplit('/').next().unwrap_or_default().to_owned();
        if [ANY_DECISION_MODEL, DECIDE_ROUTE, &self.model.id]
            .map(bare)
            .contains(&bare(pinned))
        {
            return Ok(());
        }
        let (pinned, own) = (excerpt(pinned, 64), &self.model.id);
        Err(Error::invalid(
            "model",
            format!(
                "Decisions here come from “{own}”, not “{pinned}”. Name that, or leave “model” out."
            ),
        ))
    }

    pub fn require_fit(&self, questions: &Questions) -> Result<()> {
        if !self.provider.driver.can_decide() || self.model.kind == ModelKind::Embedding {
            return Err(undecided(format!(
                "{self} gives no probabilities. Use a decision model, or an openaicompat chat model."
            )));
        }
        let Some(wide) = questions
            .all
            .iter()
            .find(|one| !self.is_calibrated() && one.options.len() > MAX_LETTERS)
        else {
            return Ok(());
        };
        let name = excerpt(&wide.name, 64);
        let message = format!(
            "The question “{name}” has more than the {MAX_LETTERS} options that a chat model can be given."
        );
        Err(Error::invalid(
            format!("questions.{name}.criteria"),
            message,
        ))
    }
}

impl std::fmt::Display for Decider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} via {}", self.model.id, self.provider.name)
    }
}

/// Such as 1.14.0 or 1.14, where the id ends in one.
fn number_in(id: &str) -> Option<&str> {
    id.rsplit('-')
        .next()
        .filter(|last| last.contains('.') && last.chars().all(|c| c == '.' || c.is_ascii_digit()))
}

fn undecided(why: String) -> Error {
    Error::new(
        Kind::Undecided,
        format!("The decision model is unavailable. {why}"),
    )
}
