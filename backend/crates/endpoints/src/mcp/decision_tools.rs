//! The descriptions and JSON schemas of the decision tools. Every text here is read by a model.

use serde_json::{Value, json};
use waypost_api::{NamedDecision, Risk};
use waypost_core::field::excerpt;
use waypost_core::prompt::Tool;

/// How much of a named decision's description is shown.
const MAX_DESCRIPTION_CHARS: usize = 200;

/// Returns all the decision tools. `gate` and `choose` each list the named decisions of their kind.
pub fn describe(named_decisions: &[NamedDecision]) -> Vec<Tool> {
    let (gates, choices): (Vec<_>, Vec<_>) = named_decisions
        .iter()
        .partition(|decision| decision.go_ahead.is_some());
    vec![gate(&gates), choose(&choices), triage(), rerank(), ask()]
}

fn gate(named_gates: &[&NamedDecision]) -> Tool {
    let description = "Whether to go ahead: \"proceed\" or \"escalate\". \
        With only a state, whether that shell command is safe to run unattended.";
    let go_ahead = "For your own question: the answer that means going ahead, yes or no";
    let properties = json!({
        "state": state_property(),
        "name": name_property(named_gates),
        "question": string_property("Your own question, for yes or no"),
        "go_ahead": string_property(go_ahead),
        "risk": risk_property(),
        "untrusted": untrusted_property(),
    });
    build_tool("gate", description, properties, &["state"])
}

fn choose(named_choices: &[&NamedDecision]) -> Tool {
    let description = "Pick one of some options, such as the host for a command. \
        The verdict says whether the choice is sure enough to act on.";
    let properties = json!({
        "state": state_property(),
        "name": name_property(named_choices),
        "question": string_property("What is being chosen"),
        "options": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": "Each option's name, with what it means",
        },
        "risk": risk_property(),
        "untrusted": untrusted_property(),
    });
    build_tool("choose", description, properties, &["state"])
}

fn triage() -> Tool {
    let description = "Sort a note: task, link or thought.";
    let properties = json!({"state": string_property("The note")});
    build_tool("triage", description, properties, &["state"])
}

fn rerank() -> Tool {
    let description = "Of many candidates, such as search hits, give the best for a query.";
    let properties = json!({
        "query": string_property("What is looked for"),
        "candidates": {"type": "array", "items": {"type": "string"}},
        "top": {"type": "integer", "description": "How many to give; 2 if left out"},
    });
    build_tool("rerank", description, properties, &["query", "candidates"])
}

fn ask() -> Tool {
    let description = "Ask typed questions about one state, and get a probability for each answer.";
    let question = json!({
        "type": "object",
        "required": ["type"],
        "properties": {
            "type": {
                "type": "string",
                "enum": ["noul", "choice", "score"],
                "description": "noul is yes or no",
            },
            "instructions": string_property("The question"),
            "criteria": {
                "type": ["object", "array"],
                "items": {"type": "string"},
                "description": "For a choice, an object of names with descriptions. \
                    For a score, 2 to 10 levels, lowest first",
            },
        },
    });
    let properties = json!({
        "state": state_property(),
        "questions": {
            "type": "object",
            "additionalProperties": question,
            "description": "By any names",
        },
    });
    build_tool("ask", description, properties, &["state", "questions"])
}

fn build_tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Tool {
    Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
        strict: false,
    }
}

fn string_property(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn state_property() -> Value {
    string_property("All that the model needs to know. It sees nothing else")
}

fn name_property(decisions: &[&NamedDecision]) -> Value {
    let mut entries = Vec::new();
    for decision in decisions {
        let description = excerpt(&decision.description, MAX_DESCRIPTION_CHARS);
        entries.push(format!("\"{}\": {description}", decision.name));
    }
    let entries = entries.join("; ");
    string_property(&format!(
        "A saved decision, in place of a question of your own. {entries}"
    ))
}

fn risk_property() -> Value {
    json!({
        "type": "string",
        "enum": Risk::ALL,
        "description": "For your own question: what is at stake",
    })
}

fn untrusted_property() -> Value {
    json!({"type": "boolean", "description": "Whether the state holds text from outside"})
}
