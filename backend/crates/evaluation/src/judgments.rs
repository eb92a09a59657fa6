//! The suites in which nobody answers: triage, dispatch, decisions and retrieval.

use waypost_agents::{Agents, Basis};
use waypost_api::{Agent, Case, DispatchMethod, Fields, Mark, Purpose, Tier, Wrapper};
use waypost_core::error::Result;
use waypost_core::field::excerpt;
use waypost_decisions::{Occasion, Rule, option_named};
use waypost_protocols::Questions;
use waypost_runs::{EarlyEnd, Run};
use waypost_text::words::folded;

use super::checks::{Score, is_document, ndcg};
use super::file::list;
use super::runner::Bench;

impl Bench {
    pub(super) async fn triage(&self, run: &Run, case: &Fields) -> Result<Score, EarlyEnd> {
        let verdict = self
            .judges()
            .triage(
                run,
                &self.by,
                &waypost_chat::conversation(Vec::new(), &case["text"]),
            )
            .await?;
        run.note_tier(verdict.tier, verdict.reason.clone());
        if verdict.basis == Basis::Unanswered {
            return Err(EarlyEnd::failed(verdict.reason));
        }
        let (is_misrouted, is_fallback) = (
            verdict.tier.as_str() != case["tier"],
            verdict.basis == Basis::Unclear,
        );
        let misrouted = if case["tier"] == Tier::Simple.as_str() {
            "simple_sent_up"
        } else {
            "complex_sent_down"
        };
        Ok(Score::new(
            [(
                is_misrouted || is_fallback,
                format!("It is {}. {}", case["tier"], verdict.reason),
            )],
            [
                ("accuracy", !is_misrouted && !is_fallback),
                (misrouted, is_misrouted),
                ("fallbacks", is_fallback),
            ],
        ))
    }

    pub(super) async fn dispatch(&self, run: &Run, case: &Fields) -> Result<Score, EarlyEnd> {
        self.require_embedding()?;
        let chosen = self
            .judges()
            .choose(
                run,
                &self.by,
                self.fixtures.is_empty(),
                self.rivals().await?,
                &case["text"],
            )
            .await?;
        let (method, reason) = (chosen.dispatch.method, &chosen.dispatch.reason);
        if chosen.basis == Basis::Unanswered {
            return Err(EarlyEnd::failed(reason));
        }
        let Some(right) = case.get("agent") else {
            let score = Score::new([], [("strays_settled", method == DispatchMethod::Examples)]);
            return Ok(Score {
                mark: Mark::Uncounted,
                why: format!("It fits no agent, and went to {}.", chosen.agent.name),
                ..score
            });
        };
        let is_right = folded(&chosen.agent.name) == folded(right);
        let by_method = [
            (
                DispatchMethod::Examples,
                "settled_examples",
                "accuracy_examples",
            ),
            (DispatchMethod::Model, "settled_model", "accuracy_model"),
            (
                DispatchMethod::Decision,
                "settled_decision",
                "accuracy_decision",
            ),
            (
                DispatchMethod::Fallback,
                "settled_fallback",
                "accuracy_fallback",
            ),
        ];
        let by_method = by_method.into_iter().flat_map(|(of, settled, accuracy)| {
            [(settled, of == method)]
                .into_iter()
                .chain((of == method).then_some((accuracy, is_right)))
        });
        Ok(Score::new(
            [(
                !is_right,
                format!(
                    "It is for {right}, and went to {}. {reason}",
                    chosen.agent.name
                ),
            )],
            by_method.chain([("accuracy", is_right)]),
        ))
    }

    pub(super) async fn decision(&self, run: &Run, case: &Fields) -> Result<Score, EarlyEnd> {
        let (questions, rule, right) = self.asked(case).await?;
        let occasion = Occasion {
            run,
            by: &self.by,
            purpose: Purpose::Decision,
            name: "eval",
        };
        let ruling = self
            .evals
            .decisions
            .rule(occasion, &questions, rule)
            .await?;
        let (is_right, sureness) = (ruling.choice == right, ruling.probabilities[&ruling.choice]);
        let squared = ruling
            .probabilities
            .iter()
            .map(|(option, probability)| (probability - f64::from(*option == right)).powi(2));
        let why = format!(
            "It is “{right}”, and the model said “{}” with a probability of {sureness:.2}.",
            ruling.choice
        );
        let mut score = Score::new([(!is_right, why)], [("accuracy", is_right)]);
        score.samples.extend([
            ("brier", squared.sum::<f64>() / 2.0),
            (
                "calibration_error",
                if is_right { sureness } else { -sureness },
            ),
        ]);
        Ok(score)
    }

    pub(super) async fn retrieval(&self, run: &Run, case: &Fields) -> Result<Score, EarlyEnd> {
        let knowledge = self.stage.as_ref().unwrap_or(&self.evals.knowledge);
        self.require_embedding()?;
        let (hits, relevant) = (
            knowledge
                .search(&self.by, Some(run), &case["text"], None, 10)
                .await?,
            list(case.get("relevant")),
        );
        let is_relevant = |hit: &waypost_api::Hit| {
            relevant
                .iter()
                .any(|label| is_document(&format!("{}/{}", hit.source, hit.path), label))
        };
        let found: Vec<_> = hits.iter().map(is_relevant).collect();
        let (count, best) = (
            found.iter().filter(|found| **found).count(),
            hits.iter()
                .take(3)
                .map(|hit| &*hit.path)
                .collect::<Vec<_>>(),
        );
        let why = format!(
            "The first hits were {}, and not {}.",
            excerpt(&best.join(", "), 200),
            relevant.join(", ")
        );
        let mut score = Score::new([(found.first() != Some(&true), why)], []);
        score.samples.extend([
            ("ndcg_10", ndcg(&found, relevant.len())),
            (
                "recall_10",
                (count as f64 / relevant.len().max(1) as f64).min(1.0),
            ),
        ]);
        Ok(score)
    }

    /// Search and Auto would go on without vectors, which is not what is being measured.
    fn require_embedding(&self) -> Result<(), EarlyEnd> {
        let gateway = &self.evals.gateway;
        match gateway.embedding_model().is_some()
            && gateway.is_cooling_down(waypost_api::EMBEDDING_ROUTE)
        {
            true => Err(EarlyEnd::failed("The embedding model has just failed.")),
            false => Ok(()),
        }
    }

    fn judges(&self) -> Agents {
        self.evals.agents.judging_on(self.eval.route.clone())
    }

    /// The real agents, or one for each name in the fixtures, of which the first is the default.
    pub(super) async fn rivals(&self) -> Result<Vec<Agent>> {
        if self.fixtures.is_empty() {
            return Ok(self
                .evals
                .agents
                .list()
                .await?
                .into_iter()
                .filter(|agent| agent.enabled)
                .collect());
        }
        let mut agents: Vec<Agent> = Vec::new();
        for row in &self.fixtures {
            let at = agents
                .iter()
                .position(|agent| folded(&agent.name) == folded(&row["agent"]))
                .unwrap_or(agents.len());
            if at == agents.len() {
                let (name, description, examples) =
                    (row["agent"].clone(), String::new(), Vec::new());
                agents.push(Agent {
                    name,
                    description,
                    examples,
                    is_default: at == 0,
                    ..self.agent.clone()
                });
            }
            agents[at].examples.push(row["text"].clone());
            row.get("description")
                .into_iter()
                .for_each(|text| agents[at].description.clone_from(text));
        }
        Ok(agents)
    }

    /// With its right option.
    pub(super) async fn asked(&self, case: &Fields) -> Result<(Questions, Rule, String)> {
        let options = Some(list(case.get("options"))).filter(|all| !all.is_empty());
        let options = options.map(|all| {
            serde_json::json!(
                all.into_iter()
                    .map(waypost_api::DecisionOption::from_typed)
                    .collect::<Vec<_>>()
            )
        });
        let (name, question) = (case.get("decision").cloned(), case.get("question").cloned());
        let asked = Case {
            state: case["text"].as_str().into(),
            name,
            question,
            options,
            ..Case::default()
        };
        let decision = self.evals.decisions.meant(Wrapper::Choose, &asked).await?;
        let (questions, rule) = self.evals.decisions.put_as(&decision, &asked).await?;
        let options: Vec<_> = questions.all[0]
            .options
            .iter()
            .map(|(name, _)| name.clone())
            .collect();
        Ok((
            questions,
            rule,
            option_named("answer", &options, &case["answer"])?,
        ))
    }
}
