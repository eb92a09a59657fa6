//! Turns what is typed on the Decisions page into options, and into questions for System One.

use serde_json::{Map, Value, json};
use waypost_api::{DecisionOption, Problem};

use crate::problem::problem;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QuestionKind {
    YesOrNo,
    Choice,
    Score,
}

/// Reads one option from each line that is not empty.
pub fn parse_options(lines: &str) -> Vec<DecisionOption> {
    filled_lines(lines)
        .map(DecisionOption::from_typed)
        .collect()
}

/// Writes options as [`parse_options`] reads them.
pub fn options_text(options: &[DecisionOption]) -> String {
    let line = |option: &DecisionOption| {
        if option.description.is_empty() {
            format!("{}\n", option.name)
        } else {
            format!("{}: {}\n", option.name, option.description)
        }
    };
    options.iter().map(line).collect()
}

/// Builds a question in System One's format. `lines` holds a choice's options or a score's levels.
pub fn build_question(kind: QuestionKind, question: &str, lines: &str) -> Result<Value, Problem> {
    if question.trim().is_empty() {
        return Err(problem(Some("question"), "Write the question."));
    }
    let wire_type = match kind {
        QuestionKind::YesOrNo => "noul",
        QuestionKind::Choice => "choice",
        QuestionKind::Score => "score",
    };
    let criteria = match kind {
        QuestionKind::YesOrNo => Value::Null,
        QuestionKind::Choice => choice_criteria(lines)?,
        QuestionKind::Score => score_criteria(lines)?,
    };
    Ok(json!({"type": wire_type, "instructions": question, "criteria": criteria}))
}

fn choice_criteria(lines: &str) -> Result<Value, Problem> {
    let options = parse_options(lines);
    let line_count = options.len();
    let mut criteria = Map::new();
    for option in options {
        let description = Some(option.description).filter(|text| !text.is_empty());
        criteria.insert(option.name, json!(description));
    }
    if criteria.len() < 2 || criteria.len() < line_count {
        return Err(problem(Some("options"), "Give two or more, each once."));
    }
    Ok(criteria.into())
}

fn score_criteria(lines: &str) -> Result<Value, Problem> {
    let levels: Vec<_> = filled_lines(lines).map(str::trim).collect();
    if !(2..=10).contains(&levels.len()) {
        return Err(problem(Some("options"), "Give two to ten levels."));
    }
    Ok(json!(levels))
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::QuestionKind::{Choice, Score, YesOrNo};
    use super::*;

    #[test]
    fn options_are_written_as_they_are_read() {
        let options = parse_options("dev\n\nops: servers");
        assert_eq!(options_text(&options), "dev\nops: servers\n");
    }

    #[test]
    fn a_choice_needs_two_different_options() {
        let question = build_question(Choice, "Whose?", "dev\nops: servers").unwrap();
        assert_eq!(question["criteria"], json!({"dev": null, "ops": "servers"}));
        assert!(build_question(Choice, "Whose?", "dev").is_err());
        assert!(build_question(Choice, "Whose?", "dev\nops\ndev").is_err());
    }

    #[test]
    fn a_score_has_two_to_ten_levels() {
        let question = build_question(Score, "How bad?", " low\nhigh").unwrap();
        assert_eq!(question["criteria"], json!(["low", "high"]));
        assert!(build_question(Score, "How bad?", &"a\n".repeat(11)).is_err());
    }

    #[test]
    fn every_kind_needs_its_question() {
        assert!(build_question(YesOrNo, " ", "").is_err());
        assert_eq!(
            build_question(YesOrNo, "Safe?", "").unwrap()["type"],
            "noul"
        );
    }
}
