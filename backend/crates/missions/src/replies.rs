//! Reads a plan or a review from a model's reply. An error is a sentence that the model can act on. Pure.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use waypost_core::field::excerpt;
use waypost_core::prompt::objects_in;
use waypost_protocols::text_of;

pub const MAX_PARTS: usize = 8;
const MAX_FINDINGS: usize = 20;
const MAX_CHARS: usize = 1000;

pub struct Finding {
    /// Its place in the plan.
    pub part: usize,
    pub problem: String,
}

pub fn plan(reply: &str) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Plan {
        parts: Vec<Value>,
    }
    // Models like to give a part a title and a description.
    let title = |part: &Value| match part.as_object() {
        Some(fields) => fields
            .values()
            .rev()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(": "),
        None => text_of(part),
    };
    let titles: Vec<_> = last::<Plan>(reply, "parts")?
        .parts
        .iter()
        .map(|part| excerpt(&title(part), MAX_CHARS))
        .collect();
    match (1..=MAX_PARTS).contains(&titles.len()) && titles.iter().all(|title| !title.is_empty()) {
        true => Ok(titles),
        false => Err(format!("“parts” must hold 1 to {MAX_PARTS} sentences.")),
    }
}

pub fn findings(reply: &str, parts: usize) -> Result<Vec<Finding>, String> {
    #[derive(Deserialize)]
    struct Review {
        findings: Vec<Value>,
    }
    let finding = |written: &Value| {
        let part = text_of(&written["part"])
            .trim()
            .parse()
            .ok()
            .filter(|number| (1..=parts).contains(number));
        let problem = written["problem"]
            .as_str()
            .map(|text| excerpt(text, MAX_CHARS))
            .filter(|text| !text.is_empty());
        let found = part
            .zip(problem)
            .map(|(number, problem): (usize, _)| Finding {
                part: number - 1,
                problem,
            });
        found.ok_or_else(|| {
            format!("Each finding needs a “part” from 1 to {parts}, and a “problem”.")
        })
    };
    last::<Review>(reply, "findings")?
        .findings
        .iter()
        .take(MAX_FINDINGS)
        .map(finding)
        .collect()
}

/// The last, since a model may repeat the form that it was shown before it answers.
fn last<T: DeserializeOwned>(reply: &str, field: &str) -> Result<T, String> {
    objects_in(reply)
        .last()
        .ok_or_else(|| format!("The reply held no JSON object with a list “{field}”."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_among_words_and_a_finding_must_name_a_part() {
        assert_eq!(
            plan("Here:\n```json\n{\"parts\": [\" Look\", {\"title\": \"Write\", \"description\": \"it\"}]}\n```")
                .unwrap(),
            ["Look", "Write: it"]
        );
        assert!(
            ["1. Look", r#"{"parts": []}"#, r#"{"parts": [null]}"#]
                .iter()
                .all(|reply| plan(reply).is_err())
        );
        assert_eq!(
            findings(
                r#"Not {"findings": []} but {"findings": [{"part": "2", "problem": "x"}]}"#,
                2
            )
            .unwrap()[0]
                .part,
            1
        );
        assert!(
            [
                r#"{"findings": [{"part": 3, "problem": "x"}]}"#,
                r#"{"findings": ["x"]}"#,
                "Looks good"
            ]
            .iter()
            .all(|reply| findings(reply, 2).is_err())
        );
    }

    #[test]
    fn fuzz_a_plan_and_a_review_stay_within_their_bounds() {
        waypost_fuzz::text(
            &[
                "Here é:\n```json\n{\"parts\": [\"One\", {\"title\": \"Two\"}], \"findings\": [{\"part\": 2, \"problem\": \"x\"}]}\n```",
            ],
            |text| {
                assert!(
                    plan(text)
                        .ok()
                        .is_none_or(|parts| (1..=MAX_PARTS).contains(&parts.len()))
                );
                assert!(
                    findings(text, 2)
                        .unwrap_or_default()
                        .iter()
                        .all(|finding| finding.part < 2)
                );
            },
        );
    }
}
