//! The record of decisions, and of how they turned out.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Decided, Decision, OptionOdds, Outcome, Page, Purpose, RecordedAnswer};
use waypost_core::error::{Error, Result};
use waypost_core::field::excerpt;
use waypost_protocols::{Odds, Question, QuestionKind, Questions, text_of};
use waypost_store::auth::RunReader;
use waypost_store::db;

use super::named::option_named;
use super::{Decisions, Occasion};

const STATE_CHARS: usize = 2000;
const QUESTION_CHARS: usize = 300;

pub(super) struct Record {
    state: String,
    pub answers: Vec<RecordedAnswer>,
}

impl Record {
    pub fn new(questions: &Questions, odds: &[Odds]) -> Self {
        let answer = |(question, odds): (&Question, &Odds)| {
            let subject = if question.kind == QuestionKind::Noul {
                0
            } else {
                odds.likeliest()
            };
            let each = question.options.iter().zip(&odds.probabilities);
            RecordedAnswer {
                question: question.name.clone(),
                instructions: Some(excerpt(
                    &text_of(
                        question
                            .candidate
                            .as_ref()
                            .unwrap_or(&question.instructions),
                    ),
                    QUESTION_CHARS,
                )),
                odds: each
                    .map(|((option, _), probability)| OptionOdds {
                        option: option.clone(),
                        probability: *probability,
                    })
                    .collect(),
                subject: question.options[subject].0.clone(),
                probability: odds.probabilities[subject],
                threshold: None,
                verdict: None,
                outcome: None,
            }
        };
        Self {
            state: excerpt(&questions.state_text(), STATE_CHARS),
            answers: questions.all.iter().zip(odds).map(answer).collect(),
        }
    }
}

impl Decisions {
    /// What Waypost asks on its own behalf keeps no text, so that deleting a chat or a note leaves none behind.
    pub(super) async fn keep(
        &self,
        occasion: Occasion<'_>,
        about: &Decided,
        mut record: Record,
    ) -> sqlx::Result<()> {
        // An eval keeps its own results, and has no place in the calibration of real decisions.
        if occasion.run.is_eval() {
            return Ok(());
        }
        let keeps_text = occasion.purpose == Purpose::Decision && occasion.by.keeps_content();
        record.answers.iter_mut().for_each(|answer| {
            _ = answer
                .instructions
                .take_if(|text| !keeps_text || text.is_empty())
        });
        sqlx::query!(
            "WITH decision AS (INSERT INTO decisions VALUES ($1, $2, $3, $4, $5, $6, $7, $8))
             INSERT INTO decision_answers
             SELECT $1, ordinality, question, instructions, odds, subject, probability, threshold, verdict
             FROM jsonb_populate_recordset(NULL::decision_answers, $9) WITH ORDINALITY",
            about.id,
            occasion.by.id,
            about.run_id,
            occasion.name,
            about.model,
            about.calibrated,
            about.latency_ms,
            keeps_text.then_some(record.state),
            Json(&record.answers) as _
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Newest first.
    pub async fn list(
        &self,
        reader: RunReader,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Decision>> {
        let before = cursor
            .map(Uuid::parse_str)
            .transpose()
            .map_err(|_| db::bad_cursor())?;
        let found = self
            .read(reader, None, before.unwrap_or(Uuid::max()), limit + 1)
            .await?;
        Ok(db::page(found, limit, |decision| {
            decision.about.id.to_string()
        }))
    }

    pub async fn get(&self, reader: RunReader, id: Uuid) -> Result<Decision> {
        self.read(reader, Some(id), Uuid::max(), 1)
            .await?
            .pop()
            .ok_or_else(|| Error::not_found("decision", id))
    }

    pub async fn set_outcome(
        &self,
        reader: RunReader,
        id: Uuid,
        Outcome { question, outcome }: Outcome,
    ) -> Result<Decision> {
        let decision = self.get(reader, id).await?;
        let answer = match (&question, &decision.answers[..]) {
            (None, [only]) => only,
            (None, _) => {
                return Err(Error::invalid(
                    "question",
                    "The decision had several questions. Name one.",
                ));
            }
            (Some(name), all) => {
                let found = all.iter().find(|answer| answer.question == *name);
                found.ok_or_else(|| Error::not_found("question", name).blame("question"))?
            }
        };
        let options: Vec<_> = answer.odds.iter().map(|odds| odds.option.clone()).collect();
        let outcome = (!outcome.is_null())
            .then(|| option_named("outcome", &options, &text_of(&outcome)))
            .transpose()?;
        sqlx::query!(
            "UPDATE decision_answers SET outcome = $3 WHERE decision_id = $1 AND question = $2",
            id,
            answer.question,
            outcome
        )
        .execute(&self.pool)
        .await?;
        self.get(reader, id).await
    }

    async fn read(
        &self,
        reader: RunReader,
        only: Option<Uuid>,
        before: Uuid,
        limit: usize,
    ) -> Result<Vec<Decision>> {
        let rows = sqlx::query!(
            r#"SELECT to_jsonb(d) || jsonb_build_object('answers', (
                          SELECT jsonb_agg(a ORDER BY position) FROM decision_answers a WHERE decision_id = id))
                      AS "decision!: Json<Decision>",
                      (SELECT key_id FROM runs WHERE runs.id = d.run_id) AS key_id
               FROM decisions d WHERE owner_id = $1 AND id BETWEEN $2 AND $3 AND id <> $4 ORDER BY id DESC LIMIT $5"#,
            reader.owner,
            only.unwrap_or(Uuid::nil()),
            only.unwrap_or(before),
            before,
            limit as i64
        );
        let rows = rows.fetch_all(&self.pool).await?;
        let decisions = rows.into_iter().map(|row| {
            let Json(decision) = row.decision;
            if reader.reads_text(None, row.key_id) {
                decision
            } else {
                without_text(decision)
            }
        });
        Ok(decisions.collect())
    }
}

fn without_text(mut decision: Decision) -> Decision {
    decision.state = None;
    for answer in &mut decision.answers {
        answer.instructions = None;
    }
    decision
}
