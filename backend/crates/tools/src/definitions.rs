//! What a model is told of each built-in tool.

use serde_json::json;
use waypost_api::BuiltInTool;
use waypost_core::prompt::Tool;

pub fn definition(tool: BuiltInTool, sources: &[String]) -> Tool {
    let text = |description: &str| json!({"type": "string", "description": description});
    let source = json!({"type": "string", "enum": sources});
    let offset = json!({"type": "integer", "description": "Where to go on from, as an earlier result gave it"});
    let (description, properties, required) = match tool {
        BuiltInTool::Search => (
            "Search the user's notes and files. Gives the best passages, with their source and path.",
            json!({"query": text("Words that the text is likely to hold"), "source": source}),
            json!(["query"]),
        ),
        BuiltInTool::Read => (
            "Read one of the user's notes or files.",
            json!({"source": source, "path": text("Its path, or the name in a [[link]]"), "offset": offset}),
            json!(["source", "path"]),
        ),
        BuiltInTool::List => (
            "List the notes, files and folders in one folder of a source.",
            json!({"source": source, "path": text("The folder. Leave it out for the top"), "offset": offset}),
            json!(["source"]),
        ),
        BuiltInTool::Status => (
            "Measure the present state of the user's servers and services.",
            json!({}),
            json!([]),
        ),
        BuiltInTool::WebSearch => (
            "Search the web.",
            json!({"query": text("What to look for")}),
            json!(["query"]),
        ),
        BuiltInTool::WebFetch => (
            "Read a web page whose address the user gave or a web search returned.",
            json!({"url": text("The address, exactly as it was given"), "offset": offset}),
            json!(["url"]),
        ),
        BuiltInTool::LoadSkill => (
            "Load a skill's instructions, which you then follow.",
            json!({"name": text("The skill's name"), "file": text("One of its files, in place of its instructions")}),
            json!(["name"]),
        ),
    };
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    Tool {
        name: tool.to_string(),
        description: description.to_owned(),
        parameters,
        strict: false,
    }
}
