//! Works out which decision a request to `choose`, `triage` or `gate` asks for: a named one, or one
//! that the request itself defines.

use serde_json::Value;
use waypost_api::{Case, DecisionOption, NamedDecision, Risk, Wrapper};
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_protocols::text_of;

use crate::named::validate_decision;
use crate::service::Decisions;

const DEFAULT_QUESTION: &str = "Which of these fits best?";

impl Decisions {
    /// Returns the validated decision that a case asks for.
    pub async fn resolve_case(&self, wrapper: Wrapper, case: &Case) -> Result<NamedDecision> {
        let options = case.options.as_ref().map(parse_options).transpose()?;
        let decision = match decision_name(wrapper, case) {
            Some(name) => self.saved_decision(name, wrapper, case, options).await?,
            None => inline_decision(wrapper, case, options)?,
        };
        validate_decision(decision)
    }

    /// Loads a named decision. A caller may give it other options if it has no go-ahead answer, and
    /// may change nothing else.
    async fn saved_decision(
        &self,
        name: &str,
        wrapper: Wrapper,
        case: &Case,
        options: Option<Vec<DecisionOption>>,
    ) -> Result<NamedDecision> {
        let mut decision = self
            .named(name)
            .await
            .map_err(|error| error.not_found_as_invalid("name"))?;
        if let Some(field) = forbidden_override(case, &decision) {
            let message = format!(
                "The named decision “{name}” sets its own “{field}”. Leave that out, or give a \
                 “question” and no “name”."
            );
            return Err(Error::invalid(field, message));
        }
        if wrapper == Wrapper::Gate && decision.go_ahead.is_none() {
            let message =
                format!("“{name}” names no go-ahead answer, so it is no gate. Use choose.");
            return Err(Error::invalid("name", message));
        }

        if let Some(options) = options {
            decision.options = options;
        }
        Ok(decision)
    }
}

/// Returns the name of the saved decision that a case uses. `gate` and `triage` each have a default
/// for a case that gives neither a name nor a question.
fn decision_name(wrapper: Wrapper, case: &Case) -> Option<&str> {
    if let Some(name) = &case.name {
        return Some(name.trim());
    }
    if case.question.is_some() {
        return None;
    }
    match wrapper {
        Wrapper::Gate => Some("command"),
        Wrapper::Triage => Some("triage"),
        _ => None,
    }
}

/// Returns the first field that the case gives although the named decision sets it.
fn forbidden_override(case: &Case, saved: &NamedDecision) -> Option<&'static str> {
    if case.question.is_some() {
        Some("question")
    } else if case.go_ahead.is_some() {
        Some("go_ahead")
    } else if case.risk.is_some() {
        Some("risk")
    } else if case.threshold.is_some() {
        Some("threshold")
    } else if case.options.is_some() && saved.go_ahead.is_some() {
        Some("options")
    } else {
        None
    }
}

/// Builds the decision that a case defines itself.
fn inline_decision(
    wrapper: Wrapper,
    case: &Case,
    options: Option<Vec<DecisionOption>>,
) -> Result<NamedDecision> {
    let is_gate = wrapper == Wrapper::Gate;
    if case.go_ahead.is_none() {
        if is_gate {
            let message = "A gate needs “go_ahead”: the answer that means going ahead.";
            return Err(Error::invalid("go_ahead", message));
        }
        if case.question.is_none() && options.is_none() {
            return Err(field::missing("options"));
        }
    }

    let question = case.question.as_deref().unwrap_or(DEFAULT_QUESTION);
    let default_risk = if is_gate {
        Risk::Destructive
    } else {
        Risk::Cheap
    };
    Ok(NamedDecision {
        name: wrapper.to_string(),
        description: String::new(),
        question: question.to_owned(),
        options: options.unwrap_or_default(),
        go_ahead: case.go_ahead.as_ref().map(text_of),
        risk: case.risk.unwrap_or(default_risk),
        threshold: case.threshold,
    })
}

/// Parses a list of options, or an object that maps their names to descriptions. The result is
/// never empty.
fn parse_options(options: &Value) -> Result<Vec<DecisionOption>> {
    match options {
        Value::Object(descriptions) if !descriptions.is_empty() => {
            let mut parsed = Vec::new();
            for (name, description) in descriptions {
                parsed.push(DecisionOption {
                    name: name.clone(),
                    description: text_of(description),
                });
            }
            Ok(parsed)
        }
        Value::Array(items) if !items.is_empty() => {
            let items = items.iter().enumerate();
            items
                .map(|(index, item)| parse_listed_option(index, item))
                .collect()
        }
        _ => Err(Error::invalid(
            "options",
            "“options” is a list of names, or an object of names with descriptions, and not empty.",
        )),
    }
}

/// Parses one item of a list of options, which is either a name or an object.
fn parse_listed_option(index: usize, item: &Value) -> Result<DecisionOption> {
    match item.as_str() {
        Some(name) => Ok(DecisionOption {
            name: name.to_owned(),
            description: String::new(),
        }),
        None => field::deserialize(&format!("options[{index}]"), item),
    }
}
