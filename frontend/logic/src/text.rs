//! Small pieces of wording and matching that several pages share.

use serde_json::{Map, Value};
use waypost_api::{Model, ModelKind, Usd};

const TOOL_CALL_SUMMARY_CHARS: usize = 120;

/// Lists names for a sentence, each in quotes.
pub fn quoted(names: &[String]) -> String {
    format!("“{}”", names.join("”, “"))
}

/// Says what deleting a tool or a skill does to the `agents` that list it by name.
pub fn listed_by(agents: &[String]) -> String {
    if agents.is_empty() {
        return "No agent lists it by name.".to_owned();
    }
    let agents = quoted(agents);
    format!("It is listed by {agents}, which will lose it and gain nothing in its place.")
}

/// Returns a model's prices for a million tokens, such as `$1.00 in · $5.00 out`.
pub fn price_text(model: &Model) -> String {
    let Some(input) = model.input_usd_per_mtok else {
        return "unpriced".to_owned();
    };
    if model.kind != ModelKind::Chat {
        return format!("{input} in");
    }
    match model.output_usd_per_mtok {
        None => "unpriced".to_owned(),
        Some(output) if input.max(output) == Usd::ZERO => "free".to_owned(),
        Some(output) => format!("{input} in · {output} out"),
    }
}

/// Whether each word of `query` occurs in `text`, in any case and any order.
pub fn matches_query(text: &str, query: &str) -> bool {
    let text = text.to_lowercase();
    let query = query.to_lowercase();
    query.split_whitespace().all(|word| text.contains(word))
}

/// Returns the start of a tool call's first text argument, such as a query or a path. A model wrote
/// the arguments, so they need not be valid JSON.
pub fn tool_call_summary(arguments: &str) -> String {
    let arguments: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    let first_text = arguments.values().find_map(Value::as_str);
    let characters = first_text.unwrap_or_default().chars();
    characters.take(TOOL_CALL_SUMMARY_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn price(kind: ModelKind, input: Option<u32>, output: Option<u32>) -> String {
        price_text(&Model {
            kind,
            input_usd_per_mtok: input.map(|dollars| Usd(dollars.into())),
            output_usd_per_mtok: output.map(|dollars| Usd(dollars.into())),
            ..Model::default()
        })
    }

    #[test]
    fn names_are_quoted_one_by_one() {
        assert_eq!(quoted(&["a".to_owned(), "b".to_owned()]), "“a”, “b”");
    }

    #[test]
    fn an_unknown_price_never_reads_as_free() {
        let chat = |input, output| price(ModelKind::Chat, input, output);
        assert_eq!(chat(Some(0), Some(0)), "free");
        assert_eq!(chat(Some(0), None), "unpriced");
        assert_eq!(chat(None, Some(0)), "unpriced");
        assert_eq!(chat(Some(1), Some(5)), "$1.00 in · $5.00 out");
    }

    #[test]
    fn an_embedding_model_has_only_an_input_price() {
        assert_eq!(price(ModelKind::Embedding, Some(1), None), "$1.00 in");
    }

    #[test]
    fn a_query_matches_when_all_of_its_words_do() {
        assert!(matches_query("Agent Über Poet", "poet  üBER"));
        assert!(matches_query("Agent", ""));
        assert!(!matches_query("Agent Poet", "poet route"));
    }

    #[test]
    fn a_tool_call_is_summed_up_by_its_first_text() {
        assert_eq!(tool_call_summary(r#"{"limit": 3, "query": "nas"}"#), "nas");
        assert_eq!(tool_call_summary(r#"{"query": "na"#), "");

        let long = json!({"query": "é".repeat(500)}).to_string();
        assert_eq!(tool_call_summary(&long), "é".repeat(120));
    }
}
