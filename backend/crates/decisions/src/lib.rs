//! Typed decisions: questions to the one decision model, the wrappers around them, and their record.

mod calibration;
mod named;
mod record;
mod rerank;
mod ruling;
mod settings;
mod status;

use std::time::Instant;

use sqlx::PgPool;
use uuid::Uuid;
use waypost_api::{Answers, DECIDE_ROUTE, Decided, Purpose, RunKind};
use waypost_core::error::{Error, Kind, Result};
use waypost_gateway::{Answered, Gateway};
use waypost_protocols::Questions;
use waypost_runs::{EarlyEnd, NewRun, Run, Runs};
use waypost_store::auth::Caller;

pub use self::named::{insert_starter, option_named};
use self::record::Record;
pub use self::ruling::Rule;

#[derive(Clone)]
pub struct Decisions {
    pool: PgPool,
    runs: Runs,
    gateway: Gateway,
}

/// How a decision that became a run ended.
pub struct Ran<T> {
    pub run: Uuid,
    pub outcome: Result<T>,
}

/// On whose behalf, and what for.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub run: &'a Run,
    pub by: &'a Caller,
    pub purpose: Purpose,
    /// What the record calls it.
    pub name: &'a str,
}

impl Decisions {
    pub fn new(pool: PgPool, runs: Runs, gateway: Gateway) -> Self {
        Self {
            pool,
            runs,
            gateway,
        }
    }

    /// Takes System One's body. Here and in the other wrappers, an error means that nothing became a run.
    pub async fn ask(&self, by: &Caller, body: &[u8]) -> Result<Ran<Answers>> {
        let (questions, pinned) = Questions::parse(body)?;
        if let (Some(pinned), Ok(decider)) = (pinned, self.gateway.decider()) {
            decider.require_meant(&pinned)?;
        }
        let run = self.start(by).await?;
        let outcome = async {
            let occasion = Occasion {
                run: &run,
                by,
                purpose: Purpose::Decision,
                name: "ask",
            };
            let (about, answered) = self
                .put(occasion, &questions, vec![questions.all.len()])
                .await?;
            self.keep(occasion, &about, Record::new(&questions, &answered.odds))
                .await?;
            let answers = questions.all.iter().zip(&answered.odds);
            let answers = answers
                .map(|(question, odds)| {
                    (
                        question.name.clone(),
                        odds.answer(question, about.calibrated),
                    )
                })
                .collect();
            let usage = answered.usage.into_iter().flat_map(|usage| {
                let input = usage
                    .input
                    .saturating_add(usage.cache_read)
                    .saturating_add(usage.cache_write);
                [
                    ("input_tokens".to_owned(), input),
                    ("output_tokens".to_owned(), usage.output),
                ]
            });
            Ok(Answers {
                about,
                answers,
                usage: usage.collect(),
            })
        };
        let outcome = outcome.await;
        Ok(finish(run, outcome).await)
    }

    pub async fn start(&self, by: &Caller) -> Result<Run> {
        self.runs
            .start_alone(NewRun {
                by,
                kind: RunKind::Decision,
                chat: None,
                agent: None,
                route: Some(DECIDE_ROUTE),
            })
            .await
    }

    /// The one way to the model, so that every failure and every change of version is noted.
    async fn put(
        &self,
        occasion: Occasion<'_>,
        questions: &Questions,
        calls: Vec<usize>,
    ) -> Result<(Decided, Answered), EarlyEnd> {
        let Occasion { run, purpose, .. } = occasion;
        run.require_going()?;
        let (decider, began) = (self.gateway.decider()?, Instant::now());
        let answered = async {
            decider.require_fit(questions)?;
            self.gateway
                .decide(run, &decider, purpose, questions, calls)
                .await
        };
        let (answered, latency_ms) = (
            answered.await,
            began.elapsed().as_millis().try_into().unwrap_or(i64::MAX),
        );
        match &answered {
            Ok(answered) => self.note_answer(&decider, &answered.version).await?,
            // A state that is too long is one caller's, and no outage.
            Err(EarlyEnd::Failed(error))
                if error.kind == Kind::Undecided && error.field.is_none() =>
            {
                self.note_outage(&decider, &error.message).await?
            }
            Err(_) => {}
        }
        let (answered, calibrated) = (answered?, decider.is_calibrated());
        Ok((
            Decided {
                id: Uuid::now_v7(),
                run_id: run.id(),
                model: answered.version.clone(),
                calibrated,
                latency_ms,
            },
            answered,
        ))
    }
}

/// Whatever keeps a decision from being made now reads alike to its caller, the kill switch too.
pub async fn finish<T>(run: Run, outcome: Result<T, EarlyEnd>) -> Ran<T> {
    let (id, end) = (run.id(), outcome.as_ref().map(drop).map_err(Clone::clone));
    let outcome = run
        .finish(end)
        .await
        .and(outcome.map_err(Error::from))
        .map_err(|error| match error.kind {
            Kind::KillSwitch | Kind::NoAnswer | Kind::Unavailable | Kind::DiskFull => Error {
                kind: Kind::Undecided,
                ..error
            },
            _ => error,
        });
    Ran { run: id, outcome }
}
