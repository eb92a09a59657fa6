//! `choose`, `triage` and `gate`: one question, whose answer is held against a threshold.

use serde_json::Value;
use waypost_api::{Case, DecisionOption, NamedDecision, Purpose, Risk, Ruling, Verdict, Wrapper};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_protocols::{Odds, Questions, text_of};
use waypost_runs::EarlyEnd;
use waypost_store::auth::Caller;

use super::record::Record;
use super::{Decisions, Occasion, Ran, finish, named};

/// When to go ahead.
pub struct Rule {
    /// An option's place. Without one, it is the likeliest that must reach the threshold.
    pub go_ahead: Option<usize>,
    pub threshold: f64,
    /// For something destructive on an untrusted state, which can have talked the model into anything.
    pub always_escalates: bool,
}

impl Decisions {
    pub async fn judge(&self, by: &Caller, wrapper: Wrapper, case: Case) -> Result<Ran<Ruling>> {
        if text_of(&case.state).trim().is_empty() {
            return Err(Error::invalid(
                "state",
                "The state is empty, so there is nothing to judge.",
            ));
        }
        let decision = self.meant(wrapper, &case).await?;
        let ((questions, rule), run) =
            (self.put_as(&decision, &case).await?, self.start(by).await?);
        let occasion = Occasion {
            run: &run,
            by,
            purpose: Purpose::Decision,
            name: &decision.name,
        };
        let outcome = self.rule(occasion, &questions, rule).await;
        Ok(finish(run, outcome).await)
    }

    /// What is asked for it, and what the answer is held against.
    pub async fn put_as(&self, decision: &NamedDecision, case: &Case) -> Result<(Questions, Rule)> {
        let (question, settings) = (named::question(decision), self.settings().await?);
        let is_destructive = decision.risk == Risk::Destructive;
        let usual = if is_destructive {
            settings.destructive_threshold
        } else {
            settings.cheap_threshold
        };
        let rule = Rule {
            go_ahead: question
                .options
                .iter()
                .position(|(option, _)| Some(option) == decision.go_ahead.as_ref()),
            threshold: decision.threshold.unwrap_or(usual),
            always_escalates: is_destructive && case.untrusted,
        };
        Ok((Questions::new(&case.state, vec![question])?, rule))
    }

    /// On the first of the questions, within a run that is under way.
    pub async fn rule(
        &self,
        occasion: Occasion<'_>,
        questions: &Questions,
        rule: Rule,
    ) -> Result<Ruling, EarlyEnd> {
        let (about, answered) = self.put(occasion, questions, vec![1]).await?;
        let (names, odds): (Vec<_>, _) = (
            questions.all[0]
                .options
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            &answered.odds[0],
        );
        let (subject, verdict) = rule.apply(odds);
        let (probability, threshold) = (odds.probabilities[subject], rule.threshold);
        let mut record = Record::new(questions, &answered.odds);
        let kept = &mut record.answers[0];
        (kept.subject, kept.probability, kept.threshold, kept.verdict) = (
            names[subject].clone(),
            probability,
            Some(threshold),
            Some(verdict),
        );
        self.keep(occasion, &about, record).await?;

        // Cut, not rounded, so that 0.8499 does not seem to reach 0.85.
        let stated = format!(
            "“{}” has a probability of {}",
            names[subject],
            (probability * 1000.0 + 1e-6).floor() / 1000.0
        );
        let reason = match verdict {
            _ if rule.always_escalates => {
                format!(
                    "The state is untrusted, so what is destructive always escalates. {stated}."
                )
            }
            Verdict::Proceed => format!("{stated}, which reaches the threshold of {threshold}."),
            Verdict::Escalate => format!("{stated}, below the threshold of {threshold}."),
        };
        let (choice, go_ahead) = (
            names[odds.likeliest()].clone(),
            rule.go_ahead.map(|at| names[at].clone()),
        );
        let probabilities = names
            .into_iter()
            .zip(odds.probabilities.iter().copied())
            .collect();
        Ok(Ruling {
            about,
            verdict,
            choice,
            go_ahead,
            probability,
            threshold,
            probabilities,
            reason,
        })
    }

    /// The named decision, or the caller's own. A caller can give a named choice its options, and change nothing else.
    pub async fn meant(&self, wrapper: Wrapper, case: &Case) -> Result<NamedDecision> {
        let name = match (&case.name, &case.question, wrapper) {
            (Some(name), ..) => Some(name.trim()),
            (None, None, Wrapper::Gate) => Some("command"),
            (None, None, Wrapper::Triage) => Some("triage"),
            _ => None,
        };
        let options = case.options.as_ref().map(options).transpose()?;
        let decision = match name {
            Some(name) => {
                let saved = self
                    .named(name)
                    .await
                    .map_err(|error| error.blame("name"))?;
                let given = [
                    ("question", case.question.is_some()),
                    ("go_ahead", case.go_ahead.is_some()),
                    ("risk", case.risk.is_some()),
                    ("threshold", case.threshold.is_some()),
                    ("options", options.is_some() && saved.go_ahead.is_some()),
                ];
                if let Some((field, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
                    let message = format!(
                        "The named decision “{name}” sets its own “{field}”. Leave that out, or give a “question” and no “name”."
                    );
                    return Err(Error::invalid(field, message));
                }
                NamedDecision {
                    options: options.unwrap_or(saved.options),
                    ..saved
                }
            }
            None => NamedDecision {
                name: wrapper.to_string(),
                description: String::new(),
                question: case
                    .question
                    .clone()
                    .unwrap_or("Which of these fits best?".to_owned()),
                options: options.unwrap_or_default(),
                go_ahead: case.go_ahead.as_ref().map(text_of),
                risk: case.risk.unwrap_or(if wrapper == Wrapper::Gate {
                    Risk::Destructive
                } else {
                    Risk::Cheap
                }),
                threshold: case.threshold,
            },
        };
        match (wrapper == Wrapper::Gate, decision.go_ahead.is_some(), name) {
            (true, false, None) => Err(Error::invalid(
                "go_ahead",
                "A gate needs “go_ahead”: the answer that means going ahead.",
            )),
            (true, false, Some(name)) => Err(Error::invalid(
                "name",
                format!("“{name}” names no go-ahead answer, so it is no gate. Use choose."),
            )),
            (false, false, None) if case.question.is_none() && decision.options.is_empty() => {
                Err(field::missing("options"))
            }
            _ => named::checked(decision),
        }
    }
}

impl Rule {
    /// With the option that was held against the threshold. It is its probability that counts, never a confidence.
    fn apply(&self, odds: &Odds) -> (usize, Verdict) {
        let subject = self.go_ahead.unwrap_or(odds.likeliest());
        let proceeds = odds.probabilities[subject] >= self.threshold && !self.always_escalates;
        (
            subject,
            if proceeds {
                Verdict::Proceed
            } else {
                Verdict::Escalate
            },
        )
    }
}

fn options(given: &Value) -> Result<Vec<DecisionOption>> {
    let listed = |(at, one): (usize, &Value)| match one.as_str() {
        Some(name) => Ok(DecisionOption {
            name: name.to_owned(),
            description: String::new(),
        }),
        None => field::read(&format!("options[{at}]"), one),
    };
    match given {
        Value::Object(all) if !all.is_empty() => Ok(all
            .iter()
            .map(|(name, about)| DecisionOption {
                name: name.clone(),
                description: text_of(about),
            })
            .collect()),
        Value::Array(all) if !all.is_empty() => all.iter().enumerate().map(listed).collect(),
        _ => Err(Error::invalid(
            "options",
            "“options” is a list of names, or an object of names with descriptions, and not empty.",
        )),
    }
}
