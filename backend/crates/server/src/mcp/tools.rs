//! The tools that the MCP server offers, and what a call to each does.

use serde::Serialize;
use serde_json::{Map, Value, json};
use waypost_api::{NamedDecision, Risk, Scope, Wrapper};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field::{excerpt, strictly};
use waypost_core::prompt::Tool;
use waypost_decisions::Ran;
use waypost_store::auth::Caller;

use crate::app::App;

pub enum Output {
    Json(Value),
    Text(String),
}

pub async fn offered(app: &App, by: &Caller) -> Result<Vec<Tool>> {
    let decisions = if by.may(Scope::Decide) {
        wrappers(&app.decisions.list_named().await?)
    } else {
        Vec::new()
    };
    let sources = if by.may(Scope::Search) {
        app.tools.source_tools(by)
    } else {
        Vec::new()
    };
    Ok(decisions.into_iter().chain(sources).collect())
}

pub async fn call(
    app: &App,
    by: &Caller,
    name: &str,
    arguments: Map<String, Value>,
) -> Result<Output> {
    let scope = match name {
        "search" | "read" | "list" => Scope::Search,
        _ if ["ask", "rerank"].contains(&name) || Wrapper::from_word(name).is_some() => {
            Scope::Decide
        }
        _ => return Err(Error::not_found("tool", name)),
    };
    if !by.may(scope) {
        return Err(Error::new(
            Kind::Forbidden,
            format!("This needs the “{scope}” scope."),
        ));
    }
    by.key()
        .filter(|_| !["read", "list"].contains(&name))
        .map(|key| key.admit())
        .transpose()?;
    let arguments = Value::from(arguments);
    match (name, Wrapper::from_word(name)) {
        ("ask", _) => json_of(
            app.decisions
                .ask(by, arguments.to_string().as_bytes())
                .await?,
        ),
        ("rerank", _) => json_of(app.decisions.rerank(by, strictly(arguments)?).await?),
        (_, Some(wrapper)) => json_of(
            app.decisions
                .judge(by, wrapper, strictly(arguments)?)
                .await?,
        ),
        _ => app
            .tools
            .call_source_tool(by, name, &arguments)
            .await
            .map(Output::Text)
            .map_err(|why| Error::new(Kind::Invalid, why)),
    }
}

fn json_of(ran: Ran<impl Serialize>) -> Result<Output> {
    ran.outcome.map(|reply| Output::Json(json!(reply)))
}

fn wrappers(named: &[NamedDecision]) -> Vec<Tool> {
    let text = |about: &str| json!({"type": "string", "description": about});
    let tool = |name: &str, about: &str, properties: Value, required: &[&str]| Tool {
        name: name.to_owned(),
        description: about.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
        strict: false,
    };
    let names = |are_gates: bool| {
        let of_kind = named
            .iter()
            .filter(|one| one.go_ahead.is_some() == are_gates);
        let lines: Vec<_> = of_kind
            .map(|one| format!("\"{}\": {}", one.name, excerpt(&one.description, 200)))
            .collect();
        text(&format!(
            "A saved decision, in place of a question of your own. {}",
            lines.join("; ")
        ))
    };
    let state = text("All that the model needs to know. It sees nothing else");
    let options = json!({"type": "object", "additionalProperties": {"type": "string"}, "description": "Each option's name, with what it means"});
    let untrusted =
        json!({"type": "boolean", "description": "Whether the state holds text from outside"});
    let risk = json!({"type": "string", "enum": Risk::ALL, "description": "For your own question: what is at stake"});
    let question = json!({"type": "object", "required": ["type"], "properties": {
        "type": {"type": "string", "enum": ["noul", "choice", "score"], "description": "noul is yes or no"},
        "instructions": text("The question"),
        "criteria": {"type": ["object", "array"], "items": {"type": "string"},
                     "description": "For a choice, an object of names with descriptions. For a score, 2 to 10 levels, lowest first"},
    }});
    vec![
        tool(
            "gate",
            "Whether to go ahead: \"proceed\" or \"escalate\". With only a state, whether that shell command is safe to run unattended.",
            json!({"state": state, "name": names(true), "question": text("Your own question, for yes or no"),
                   "go_ahead": text("For your own question: the answer that means going ahead, yes or no"),
                   "risk": risk, "untrusted": untrusted}),
            &["state"],
        ),
        tool(
            "choose",
            "Pick one of some options, such as the host for a command. The verdict says whether the choice is sure enough to act on.",
            json!({"state": state, "name": names(false), "question": text("What is being chosen"), "options": options,
                   "risk": risk, "untrusted": untrusted}),
            &["state"],
        ),
        tool(
            "triage",
            "Sort a note: task, link or thought.",
            json!({"state": text("The note")}),
            &["state"],
        ),
        tool(
            "rerank",
            "Of many candidates, such as search hits, give the best for a query.",
            json!({"query": text("What is looked for"), "candidates": {"type": "array", "items": {"type": "string"}},
                   "top": {"type": "integer", "description": "How many to give; 2 if left out"}}),
            &["query", "candidates"],
        ),
        tool(
            "ask",
            "Ask typed questions about one state, and get a probability for each answer.",
            json!({"state": state, "questions": {"type": "object", "additionalProperties": question, "description": "By any names"}}),
            &["state", "questions"],
        ),
    ]
}
