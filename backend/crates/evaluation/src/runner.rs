//! Takes an eval through its cases, one run for each, until they or its money or its providers run out.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use chrono::Utc;
use sha2::{Digest, Sha256};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use waypost_api::{
    Agent, CaseResult, Eval, Fields, Mark, ModelKind, NewEval, RunKind, STARTER_SET, SetPart,
    Status, Suite, Usd,
};
use waypost_core::error::{Error, Result};
use waypost_core::field::{self, excerpt};
use waypost_core::prompt;
use waypost_knowledge::Knowledge;
use waypost_runs::{EarlyEnd, NewRun, Run, Trace};
use waypost_store::auth::Caller;
use waypost_store::db;

use super::checks::Score;
use super::suites::definition;
use super::{Evals, Handle};

const DEFAULT_LIMIT_USD: u32 = 2;
const MAX_FAILURES_IN_A_ROW: usize = 5;
const SHOWN_CHARS: usize = 500;

/// What every case of one eval runs with.
pub(super) struct Bench {
    pub evals: Evals,
    pub by: Caller,
    pub eval: Eval,
    /// The chosen one, or else the default.
    pub agent: Agent,
    pub fixtures: Vec<Fields>,
    /// The set's documents. `None` if its cases run against the real sources.
    pub stage: Option<Knowledge>,
    handle: Handle,
    samples: HashMap<&'static str, Vec<f64>>,
    models: BTreeSet<String>,
    prompts: BTreeSet<String>,
    /// What counts against the eval's limit so far.
    counted: Usd,
}

impl Evals {
    /// It goes on by itself.
    pub async fn start(&self, by: Caller, new: NewEval) -> Result<Eval> {
        let NewEval {
            suite,
            set,
            held_out,
            agent,
            route,
            limit_usd,
        } = new;
        field::spend_limit("limit_usd", limit_usd)?;
        if agent.is_some() && !suite.is_answered() {
            return Err(Error::invalid(
                "agent",
                format!("No agent answers in the suite {suite}."),
            ));
        } else if route.is_some() && !suite.takes_route() {
            return Err(Error::invalid(
                "route",
                format!("The suite {suite} always uses the model that serves real requests."),
            ));
        }
        let routes = self.gateway.routes().await?;
        let route = route
            .map(|typed| {
                waypost_gateway::route_of_kind(&routes, &typed, ModelKind::Chat)
                    .map_err(|error| error.at("route"))
            })
            .transpose()?;
        let agent =
            waypost_agents::answering(&mut *self.pool.acquire().await?, agent.as_deref()).await?;
        let (set, part) = (
            set.map_or(STARTER_SET.to_owned(), |set| set.trim().to_owned()),
            if held_out {
                SetPart::HeldOut
            } else {
                SetPart::Dev
            },
        );
        let rows = async |part| {
            Ok::<Vec<_>, Error>(
                self.cases(suite, &set, part)
                    .await?
                    .into_iter()
                    .map(|case| case.fields)
                    .collect(),
            )
        };
        let (cases, fixtures) = (rows(part).await?, rows(SetPart::Fixtures).await?);
        if cases.is_empty() {
            let which = if held_out { "held-out" } else { "dev" };
            return Err(Error::invalid(
                "set",
                format!(
                    "The suite {suite} has no {which} cases in the set “{}”. Import some first.",
                    excerpt(&set, 64)
                ),
            ));
        }
        self.runs.require_released()?;
        let eval = Eval {
            id: Uuid::now_v7(),
            suite,
            model_labelled: set == STARTER_SET,
            set,
            held_out,
            agent: suite.is_answered().then(|| agent.name.clone()),
            route,
            limit_usd: limit_usd.unwrap_or(Usd(DEFAULT_LIMIT_USD.into())),
            status: Status::Running,
            reason: None,
            cases: cases.len(),
            n: 0,
            errors: 0,
            spend_usd: Usd::ZERO,
            unpriced_steps: 0,
            models: Vec::new(),
            prompts_hash: String::new(),
            cases_hash: hash(&serde_json::json!([cases, fixtures]).to_string()),
            metrics: Default::default(),
            started_at: Utc::now(),
            finished_at: None,
        };
        let (evals, (handle, samples, models, prompts)) = (self.clone(), Default::default());
        let bench = Bench {
            evals,
            by,
            eval,
            agent,
            fixtures,
            stage: None,
            handle,
            samples,
            models,
            prompts,
            counted: Usd::ZERO,
        };
        bench.require_subject().await?;
        bench.require_labels(&cases).await?;
        db::uninterrupted(async move {
            let (evals, eval) = (bench.evals.clone(), bench.eval.clone());
            evals.save(&eval).await?;
            evals.running.lock().insert(eval.id, bench.handle.clone());
            evals.tasks.spawn(bench.see_through(cases));
            Ok(eval)
        })
        .await
    }
}

impl Bench {
    async fn see_through(mut self, cases: Vec<Fields>) {
        let _ended = self.handle.ended.clone().drop_guard();
        let (evals, id, handle) = (self.evals.clone(), self.eval.id, self.handle.clone());
        // A task of its own, so that it also beats while the figures are worked out.
        let _alive =
            AbortOnDropHandle::new(tokio::spawn(
                async move { evals.keep_alive(id, &handle).await },
            ));
        let outcome = self.all(&cases).await;
        (self.eval.status, self.eval.reason) = match outcome {
            Ok(None) => (Status::Done, None),
            Ok(Some(why)) => (Status::Stopped, Some(why)),
            Err(EarlyEnd::Stopped) => (Status::Stopped, Some("Someone stopped it.".to_owned())),
            Err(end @ EarlyEnd::Killed) => (Status::Stopped, Some(Error::from(end).message)),
            Err(EarlyEnd::Interrupted(why)) => (Status::Interrupted, Some(why)),
            Err(EarlyEnd::Failed(error)) => (Status::Failed, Some(error.message)),
        };
        // Totals of one case more each time would tell of every case.
        if self.eval.held_out && self.eval.status != Status::Done {
            self.samples.clear();
        }
        let (suite, samples) = (self.eval.suite, std::mem::take(&mut self.samples));
        let figures = move || {
            let metrics = definition(suite).metrics.into_iter();
            metrics
                .filter_map(|metric| {
                    Some((
                        metric.name.to_owned(),
                        metric.statistic.figure(samples.get(metric.name)?)?,
                    ))
                })
                .collect()
        };
        self.eval.metrics = tokio::task::spawn_blocking(figures)
            .await
            .unwrap_or_default();
        self.eval.prompts_hash = if self.prompts.is_empty() {
            String::new()
        } else {
            hash(&self.prompts.iter().cloned().collect::<String>())
        };
        self.eval.finished_at = Some(Utc::now());
        // Each failure has been logged, and what it leaves is mended once the heartbeat has stopped.
        let _ = self
            .evals
            .knowledge
            .clear_stages()
            .await
            .map_err(Error::from);
        let _ = self.evals.save(&self.eval).await;
        self.evals.running.lock().remove(&self.eval.id);
    }

    /// Gives why it stopped by itself, if it did.
    async fn all(&mut self, cases: &[Fields]) -> Result<Option<String>, EarlyEnd> {
        if !self.fixtures.is_empty() && self.eval.suite != Suite::Dispatch {
            self.prepare().await?;
        }
        let mut failures = 0;
        for (case, number) in cases.iter().zip(1..) {
            if self.counted >= self.eval.limit_usd && self.counted > Usd::ZERO {
                return Ok(Some(format!(
                    "It reached its limit of {}.",
                    self.eval.limit_usd
                )));
            }
            let (mark, why) = self.one(number, case).await?;
            failures = if mark == Mark::Error { failures + 1 } else { 0 };
            if failures == MAX_FAILURES_IN_A_ROW {
                // A provider's words can quote the case.
                let last = if self.eval.held_out {
                    "The dev set shows why.".to_owned()
                } else {
                    format!("The last: {why}")
                };
                return Ok(Some(format!(
                    "{MAX_FAILURES_IN_A_ROW} cases in a row had a provider failure. {last}"
                )));
            }
        }
        Ok(None)
    }

    /// Indexes the set's documents. A large corpus can pass the limit by its vectors alone, so that is watched.
    async fn prepare(&mut self) -> Result<(), EarlyEnd> {
        let run = self.begin().await?;
        let documents = self.fixtures.iter().map(|row| match row.get("title") {
            Some(title) => (
                row["path"].clone(),
                format!("# {title}\n\n{}\n", row["text"]),
            ),
            None => (row["path"].clone(), row["text"].clone()),
        });
        let over = async {
            while run.trace().counted <= self.eval.limit_usd {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            run.stop();
            std::future::pending().await
        };
        let staged = tokio::select! {
            staged = self.unless_stopped(&run, self.evals.knowledge.stage(&run, documents.collect())) => staged,
            never = over => never,
        };
        self.count(&run.trace(), "");
        let _ = run
            .finish(staged.as_ref().map(drop).map_err(Clone::clone))
            .await;
        if self.eval.spend_usd <= self.eval.limit_usd {
            self.stage = Some(staged?);
        }
        Ok(())
    }

    async fn one(&mut self, number: i32, case: &Fields) -> Result<(Mark, String), EarlyEnd> {
        let (run, began) = (self.begin().await?, Instant::now());
        let scored = self
            .unless_stopped(&run, Box::pin(self.score(&run, case)))
            .await;
        let (seconds, trace, run_id, halt) = (
            began.elapsed().as_secs_f64(),
            run.trace(),
            run.id(),
            run.require_going(),
        );
        self.count(&trace, &case["text"]);
        let _ = run
            .finish(scored.as_ref().map(drop).map_err(Clone::clone))
            .await;
        halt?;
        let is_stray = self.eval.suite == Suite::Dispatch && !case.contains_key("agent");
        let Score {
            mark,
            why,
            mut samples,
        } = match (scored, trace.failure) {
            (Ok(score), None) => score,
            (Err(end), _) => self.error(Error::from(end).message, is_stray),
            (Ok(_), Some(why)) => self.error(why, is_stray),
        };
        samples.push(("errors", f64::from(mark == Mark::Error)));
        if mark != Mark::Error {
            samples.extend([("seconds_p50", seconds), ("seconds_p95", seconds)]);
            samples.extend((trace.unpriced == 0).then(|| ("cost_usd", trace.spent.as_f64())));
        }
        samples
            .into_iter()
            .for_each(|(name, value)| self.samples.entry(name).or_default().push(value));
        self.eval.n += 1;
        self.eval.errors += usize::from(mark == Mark::Error);
        if !self.eval.held_out {
            let [text, why] = [&case["text"], &why].map(|text| excerpt(text, SHOWN_CHARS));
            self.evals
                .save_case(
                    self.eval.id,
                    CaseResult {
                        number,
                        text,
                        run_id,
                        mark,
                        why,
                    },
                )
                .await?;
        }
        self.evals.save(&self.eval).await?;
        Ok((mark, why))
    }

    async fn score(&self, run: &Run, case: &Fields) -> Result<Score, EarlyEnd> {
        match self.eval.suite {
            Suite::Triage => self.triage(run, case).await,
            Suite::Dispatch => self.dispatch(run, case).await,
            Suite::Decisions => self.decision(run, case).await,
            Suite::Retrieval => self.retrieval(run, case).await,
            Suite::Agent => self.question(run, case).await,
            Suite::Injection => self.injection(run, case).await,
            Suite::Language => self.language(run, case).await,
            Suite::Status => self.status(run, case).await,
            Suite::Recall => self.recall(run, case).await,
        }
    }

    /// It is a miss wherever a pass could have been counted.
    fn error(&self, why: String, is_stray: bool) -> Score {
        let missed = definition(self.eval.suite)
            .metrics
            .into_iter()
            .filter(|metric| metric.counts_errors && !is_stray);
        let fell_back = (self.eval.suite == Suite::Triage).then_some(("fallbacks", 1.0));
        Score {
            mark: Mark::Error,
            why,
            samples: missed
                .map(|metric| (metric.name, 0.0))
                .chain(fell_back)
                .collect(),
        }
    }

    async fn begin(&self) -> Result<Run> {
        let Eval {
            held_out,
            agent,
            route,
            ..
        } = &self.eval;
        let kind = if *held_out {
            RunKind::HeldOut
        } else {
            RunKind::Eval
        };
        self.evals
            .runs
            .start_alone(NewRun {
                by: &self.by,
                kind,
                chat: None,
                agent: agent.as_deref(),
                route: route.as_deref(),
            })
            .await
    }

    /// Stopping goes through the run, so that its open step is recorded as stopped.
    async fn unless_stopped<T>(&self, run: &Run, work: impl Future<Output = T>) -> T {
        let stopping = async {
            self.handle.stop.cancelled().await;
            run.stop();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = stopping => never,
            done = work => done,
        }
    }

    fn count(&mut self, trace: &Trace, own_text: &str) {
        self.eval.spend_usd.0 += trace.spent.0;
        self.counted.0 += trace.counted.0;
        self.eval.unpriced_steps += trace.unpriced;
        self.models.extend(trace.models.iter().cloned());
        self.eval.models = self.models.iter().cloned().collect();
        // The case's text is the last thing in each, and may be as short as a word of the instructions.
        let spellings = [prompt::fence(own_text), own_text.to_owned()];
        let without = |sent: &String| {
            let around = spellings.iter().find_map(|own| sent.rsplit_once(own));
            around.map_or(sent.clone(), |(before, after)| [before, after].concat())
        };
        self.prompts
            .extend(trace.sent.iter().map(|sent| hash(&without(sent))));
    }
}

fn hash(text: &str) -> String {
    Sha256::digest(text)[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
