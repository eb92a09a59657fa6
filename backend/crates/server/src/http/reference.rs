//! The OpenAPI description as a page to read. It needs no script, so it works under the strict security policy.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Html;
use serde_json::Value;
use utoipa::openapi::OpenApi;
use waypost_core::error::Error;

use super::Shared;
use crate::http::reply::Result;

#[derive(Template)]
#[template(path = "reference.html")]
struct ReferencePage<'a> {
    prefix: &'a str,
    assets: &'a str,
    groups: BTreeMap<&'a str, Vec<Operation<'a>>>,
    schemas: Vec<(Field<'a>, Vec<Field<'a>>)>,
}

struct Operation<'a> {
    method: String,
    path: &'a str,
    summary: &'a str,
    about: &'a str,
    /// Its parameters, its body and its replies.
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    name: String,
    is_required: bool,
    /// Words, and the schema that they lead to.
    kind: (String, Option<&'a str>),
    about: &'a str,
}

pub fn page(app: &Shared, description: &OpenApi) -> Result<Html<String>> {
    let description = serde_json::to_value(description).map_err(Error::internal)?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&description["paths"]) {
        for (method, described) in entries(methods) {
            groups
                .entry(text(&described["tags"][0]))
                .or_default()
                .push(operation(method, path, described));
        }
    }
    let schemas = entries(&description["components"]["schemas"])
        .filter(|(name, _)| !name.starts_with("Page_"));
    let schemas = schemas
        .map(|(name, schema)| (field(name, false, schema), properties(schema)))
        .collect();
    let page = ReferencePage {
        prefix: app.config.prefix(),
        assets: app.frontend.folder,
        groups,
        schemas,
    };
    Ok(Html(page.render().map_err(Error::internal)?))
}

fn operation<'a>(method: &str, path: &'a str, described: &'a Value) -> Operation<'a> {
    let parameters = items(&described["parameters"])
        .filter(|one| one["in"] == "query")
        .map(|one| Field {
            about: text(&one["description"]),
            ..field(
                &format!("?{}", text(&one["name"])),
                one["required"] == true,
                &one["schema"],
            )
        });
    let body = entries(&described["requestBody"]["content"])
        .map(|(_, content)| field("body", false, &content["schema"]));
    let replies = entries(&described["responses"])
        .filter(|(status, _)| *status != "default")
        .flat_map(|(status, reply)| {
            let mut forms: Vec<_> = entries(&reply["content"])
                .map(|(media_type, content)| match media_type.as_str() {
                    "application/json" => kind(&content["schema"]),
                    other => (other.to_owned(), None),
                })
                .collect();
            forms.extend(forms.is_empty().then(|| ("nothing".to_owned(), None)));
            let headers = entries(&reply["headers"]).map(|(name, header)| Field {
                kind: ("header".to_owned(), None),
                ..field(name, false, header)
            });
            forms
                .into_iter()
                .map(move |kind| Field {
                    name: status.clone(),
                    is_required: false,
                    kind,
                    about: "",
                })
                .chain(headers)
        });
    let (summary, about) = (text(&described["summary"]), text(&described["description"]));
    Operation {
        method: method.to_uppercase(),
        path,
        summary,
        about,
        fields: parameters.chain(body).chain(replies).collect(),
    }
}

/// Those of its alternatives and of the schemas that it is made of too.
fn properties(schema: &Value) -> Vec<Field<'_>> {
    let is_required = |name: &str| items(&schema["required"]).any(|required| required == name);
    let own = entries(&schema["properties"])
        .map(|(name, property)| field(name, is_required(name), property));
    let within = items(&schema["allOf"])
        .chain(items(&schema["oneOf"]))
        .flat_map(|part| match part.get("$ref") {
            Some(_) => vec![field("…", false, part)],
            None => properties(part),
        });
    within.chain(own).collect()
}

fn field<'a>(name: &str, is_required: bool, schema: &'a Value) -> Field<'a> {
    let about = [schema]
        .into_iter()
        .chain(items(&schema["oneOf"]))
        .find_map(|part| part["description"].as_str());
    Field {
        name: name.to_owned(),
        is_required,
        kind: kind(schema),
        about: about.unwrap_or_default(),
    }
}

fn kind(schema: &Value) -> (String, Option<&str>) {
    if let Some(name) = text(&schema["$ref"]).strip_prefix("#/components/schemas/") {
        return name
            .strip_prefix("Page_")
            .map_or((name.to_owned(), Some(name)), |item| {
                (format!("page of {item}"), Some(item))
            });
    }
    if let Some(item) = schema.get("items") {
        let (words, link) = kind(item);
        return (format!("list of {words}"), link);
    }
    let alternatives: Vec<_> = items(&schema["oneOf"]).map(kind).collect();
    let mut words: Vec<_> = match (&schema["enum"], &schema["type"]) {
        (Value::Array(values), _) => values.iter().map(Value::to_string).collect(),
        (_, Value::Array(types)) => types.iter().map(|one| text(one).to_owned()).collect(),
        (_, Value::String(one)) => vec![one.clone()],
        _ if schema.get("allOf").is_some() => vec!["object".to_owned()],
        _ if alternatives.is_empty() => vec!["any".to_owned()],
        _ => alternatives
            .iter()
            .map(|(words, _)| words.clone())
            .collect(),
    };
    words.sort_by_key(|word| word == "null");
    words.dedup();
    (
        words.join(" or "),
        alternatives.iter().find_map(|(_, link)| *link),
    )
}

/// Text in pieces, of which every second one stood between backticks.
fn pieces(text: &str) -> impl Iterator<Item = (bool, &str)> {
    [false, true].into_iter().cycle().zip(text.split('`'))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
