//! The description and the JSON schema that a model is given for each built-in tool.

use serde_json::{Value, json};
use waypost_api::BuiltInTool;
use waypost_core::prompt::Tool;

/// Returns a tool's definition. `sources` names the sources that the caller may read.
pub(crate) fn definition(tool: BuiltInTool, sources: &[String]) -> Tool {
    Tool {
        name: tool.to_string(),
        description: description(tool).to_owned(),
        parameters: parameters(tool, sources),
        strict: false,
    }
}

fn description(tool: BuiltInTool) -> &'static str {
    match tool {
        BuiltInTool::Search => {
            "Search the user's notes and files. \
             Gives the best passages, with their source and path."
        }
        BuiltInTool::Read => "Read one of the user's notes or files.",
        BuiltInTool::List => "List the notes, files and folders in one folder of a source.",
        BuiltInTool::Status => "Measure the present state of the user's servers and services.",
        BuiltInTool::WebSearch => "Search the web.",
        BuiltInTool::WebFetch => {
            "Read a web page whose address the user gave or a web search returned."
        }
        BuiltInTool::LoadSkill => "Load a skill's instructions, which you then follow.",
    }
}

fn parameters(tool: BuiltInTool, sources: &[String]) -> Value {
    let source = json!({"type": "string", "enum": sources});
    let offset = json!({
        "type": "integer",
        "description": "Where to go on from, as an earlier result gave it",
    });

    match tool {
        BuiltInTool::Search => object(
            json!({"query": string("Words that the text is likely to hold"), "source": source}),
            &["query"],
        ),
        BuiltInTool::Read => object(
            json!({
                "source": source,
                "path": string("Its path, or the name in a [[link]]"),
                "offset": offset,
            }),
            &["source", "path"],
        ),
        BuiltInTool::List => object(
            json!({
                "source": source,
                "path": string("The folder. Leave it out for the top"),
                "offset": offset,
            }),
            &["source"],
        ),
        BuiltInTool::Status => object(json!({}), &[]),
        BuiltInTool::WebSearch => object(json!({"query": string("What to look for")}), &["query"]),
        BuiltInTool::WebFetch => object(
            json!({"url": string("The address, exactly as it was given"), "offset": offset}),
            &["url"],
        ),
        BuiltInTool::LoadSkill => object(
            json!({
                "name": string("The skill's name"),
                "file": string("One of its files, in place of its instructions"),
            }),
            &["name"],
        ),
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn string(description: &str) -> Value {
    json!({"type": "string", "description": description})
}
