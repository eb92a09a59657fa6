//! Reads a plan or a review from a model's reply. Each error is a sentence for the model to act on.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use waypost_core::field::excerpt;
use waypost_core::prompt::json_objects_in;
use waypost_protocols::text_of;

pub(crate) const MAX_PARTS: usize = 8;
const MAX_FINDINGS: usize = 20;
/// The limit on a part's title, and on a finding's problem.
const MAX_TEXT_CHARS: usize = 1000;

/// A fault that a review found.
pub(crate) struct Finding {
    /// The index of the part in the plan.
    pub part: usize,
    pub problem: String,
}

/// Returns the titles of the plan's parts.
pub(crate) fn parse_plan(reply: &str) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Plan {
        parts: Vec<Value>,
    }

    let plan: Plan = last_object(reply, "parts")?;
    let titles: Vec<_> = plan.parts.iter().map(title_of).collect();
    if titles.is_empty() || titles.len() > MAX_PARTS || titles.iter().any(String::is_empty) {
        return Err(format!("“parts” must hold 1 to {MAX_PARTS} sentences."));
    }
    Ok(titles)
}

pub(crate) fn parse_findings(reply: &str, part_count: usize) -> Result<Vec<Finding>, String> {
    #[derive(Deserialize)]
    struct Review {
        findings: Vec<Value>,
    }

    let review: Review = last_object(reply, "findings")?;
    let mut findings = Vec::new();
    for value in review.findings.iter().take(MAX_FINDINGS) {
        let Some(finding) = parse_finding(value, part_count) else {
            return Err(format!(
                "Each finding needs a “part” from 1 to {part_count}, and a “problem”."
            ));
        };
        findings.push(finding);
    }
    Ok(findings)
}

/// Models like to write a part as an object with a title and a description. Its keys are sorted, so
/// reversing them puts the title first.
fn title_of(part: &Value) -> String {
    let title = match part.as_object() {
        Some(fields) => {
            let texts: Vec<_> = fields.values().rev().filter_map(Value::as_str).collect();
            texts.join(": ")
        }
        None => text_of(part),
    };
    excerpt(&title, MAX_TEXT_CHARS)
}

fn parse_finding(value: &Value, part_count: usize) -> Option<Finding> {
    let number: usize = text_of(&value["part"]).trim().parse().ok()?;
    let problem = excerpt(value["problem"].as_str()?, MAX_TEXT_CHARS);
    if !(1..=part_count).contains(&number) || problem.is_empty() {
        return None;
    }
    Some(Finding {
        part: number - 1,
        problem,
    })
}

/// Takes the last object, because a model may repeat the form that it was shown before it answers.
fn last_object<T: DeserializeOwned>(reply: &str, field: &str) -> Result<T, String> {
    json_objects_in(reply)
        .last()
        .ok_or_else(|| format!("The reply held no JSON object with a list “{field}”."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_among_words_and_a_finding_must_name_a_part() {
        let json = r#"{"parts": [" Look", {"title": "Write", "description": "it"}]}"#;
        let titles = parse_plan(&format!("Here:\n```json\n{json}\n```")).unwrap();
        assert_eq!(titles, ["Look", "Write: it"]);
        for reply in ["1. Look", r#"{"parts": []}"#, r#"{"parts": [null]}"#] {
            assert!(parse_plan(reply).is_err(), "{reply}");
        }

        let reply = r#"Not {"findings": []} but {"findings": [{"part": "2", "problem": "x"}]}"#;
        assert_eq!(parse_findings(reply, 2).unwrap()[0].part, 1);
        for reply in [
            r#"{"findings": [{"part": 3, "problem": "x"}]}"#,
            r#"{"findings": ["x"]}"#,
            "Looks good",
        ] {
            assert!(parse_findings(reply, 2).is_err(), "{reply}");
        }
    }

    #[test]
    fn fuzz_a_plan_and_a_review_stay_within_their_bounds() {
        let seed = "Here é:\n```json\n{\"parts\": [\"One\", {\"title\": \"Two\"}], \
                    \"findings\": [{\"part\": 2, \"problem\": \"x\"}]}\n```";
        waypost_fuzz::text(&[seed], |text| {
            if let Ok(parts) = parse_plan(text) {
                assert!((1..=MAX_PARTS).contains(&parts.len()));
            }
            for finding in parse_findings(text, 2).unwrap_or_default() {
                assert!(finding.part < 2);
            }
        });
    }
}
