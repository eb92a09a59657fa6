//! Renders the OpenAPI document as a page to read.
//!
//! The page needs no script, so it works under the strict content security policy.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Html;
use serde_json::Value;
use utoipa::openapi::OpenApi;
use waypost_core::error::{Error, Result};

use super::html;
use waypost_server::state::AppState;

/// Utoipa names the schema of a `Page<T>` with this prefix and the name of `T`.
const PAGE_SCHEMA_PREFIX: &str = "Page_";

#[derive(Template)]
#[template(path = "reference.html")]
struct ReferencePage<'a> {
    prefix: &'a str,
    assets: &'a str,
    /// The operations under each tag.
    groups: BTreeMap<&'a str, Vec<Operation<'a>>>,
    schemas: Vec<Schema<'a>>,
}

struct Operation<'a> {
    method: String,
    path: &'a str,
    summary: &'a str,
    description: &'a str,
    /// The query parameters, the request body and the responses, in that order.
    rows: Vec<Row<'a>>,
}

struct Schema<'a> {
    name: &'a str,
    type_label: TypeLabel<'a>,
    description: &'a str,
    /// The properties, if the schema is an object.
    rows: Vec<Row<'a>>,
}

/// One line in a table: a parameter, a body, a response, a header or a property.
struct Row<'a> {
    name: String,
    is_required: bool,
    type_label: TypeLabel<'a>,
    description: &'a str,
}

impl<'a> Row<'a> {
    fn from_schema(name: &str, schema: &'a Value) -> Self {
        Self {
            name: name.to_owned(),
            is_required: false,
            type_label: type_label(schema),
            description: schema_description(schema),
        }
    }
}

/// A type in words, such as “list of Agent”.
struct TypeLabel<'a> {
    text: String,
    /// The name of the schema that the words link to.
    link: Option<&'a str>,
}

impl TypeLabel<'_> {
    fn plain(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            link: None,
        }
    }
}

/// A piece of a description. It is code if it stood between backticks.
struct Span<'a> {
    text: &'a str,
    is_code: bool,
}

pub fn render(app: &AppState, document: &OpenApi) -> Result<Html<String>> {
    let document = serde_json::to_value(document).map_err(Error::internal)?;
    html::render(&ReferencePage {
        prefix: app.config.prefix(),
        assets: app.frontend.folder,
        groups: operations_by_tag(&document),
        schemas: named_schemas(&document),
    })
}

fn operations_by_tag(document: &Value) -> BTreeMap<&str, Vec<Operation<'_>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let tag = string(&operation["tags"][0]);
            groups.entry(tag).or_default().push(Operation {
                method: method.to_uppercase(),
                path,
                summary: string(&operation["summary"]),
                description: string(&operation["description"]),
                rows: operation_rows(operation),
            });
        }
    }
    groups
}

fn operation_rows(operation: &Value) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for parameter in items(&operation["parameters"]) {
        if parameter["in"] == "query" {
            rows.push(Row {
                name: format!("?{}", string(&parameter["name"])),
                is_required: parameter["required"] == true,
                type_label: type_label(&parameter["schema"]),
                description: string(&parameter["description"]),
            });
        }
    }
    for (_media_type, content) in entries(&operation["requestBody"]["content"]) {
        rows.push(Row::from_schema("body", &content["schema"]));
    }
    for (status, response) in entries(&operation["responses"]) {
        // The default response is the error, which the top of the page describes once.
        if status != "default" {
            rows.extend(response_rows(status, response));
        }
    }
    rows
}

/// Returns a row for each form of the response's body, and one for each of its headers.
fn response_rows<'a>(status: &str, response: &'a Value) -> Vec<Row<'a>> {
    let body_row = |type_label| Row {
        name: status.to_owned(),
        is_required: false,
        type_label,
        description: "",
    };

    let mut rows = Vec::new();
    for (media_type, content) in entries(&response["content"]) {
        if media_type == "application/json" {
            rows.push(body_row(type_label(&content["schema"])));
        } else {
            rows.push(body_row(TypeLabel::plain(media_type)));
        }
    }
    if rows.is_empty() {
        rows.push(body_row(TypeLabel::plain("nothing")));
    }

    for (name, header) in entries(&response["headers"]) {
        let mut row = Row::from_schema(name, header);
        row.type_label = TypeLabel::plain("header");
        rows.push(row);
    }
    rows
}

fn named_schemas(document: &Value) -> Vec<Schema<'_>> {
    entries(&document["components"]["schemas"])
        .filter(|(name, _)| !name.starts_with(PAGE_SCHEMA_PREFIX))
        .map(|(name, schema)| Schema {
            name,
            type_label: type_label(schema),
            description: schema_description(schema),
            rows: property_rows(schema),
        })
        .collect()
}

/// Returns the properties of the schema's parts and alternatives, followed by its own.
fn property_rows(schema: &Value) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for part in items(&schema["allOf"]).chain(items(&schema["oneOf"])) {
        if part.get("$ref").is_some() {
            rows.push(Row::from_schema("…", part));
        } else {
            rows.extend(property_rows(part));
        }
    }
    for (name, property) in entries(&schema["properties"]) {
        let mut row = Row::from_schema(name, property);
        row.is_required = items(&schema["required"]).any(|required| required == name);
        rows.push(row);
    }
    rows
}

/// Returns the schema's own description, or else the first one among its alternatives.
fn schema_description(schema: &Value) -> &str {
    if let Some(description) = schema["description"].as_str() {
        return description;
    }
    items(&schema["oneOf"])
        .find_map(|alternative| alternative["description"].as_str())
        .unwrap_or_default()
}

fn type_label(schema: &Value) -> TypeLabel<'_> {
    if let Some(name) = string(&schema["$ref"]).strip_prefix("#/components/schemas/") {
        return reference_label(name);
    }
    if let Some(item_schema) = schema.get("items") {
        let item = type_label(item_schema);
        return TypeLabel {
            text: format!("list of {}", item.text),
            link: item.link,
        };
    }

    let alternatives: Vec<_> = items(&schema["oneOf"]).map(type_label).collect();
    let mut names = type_names(schema, &alternatives);
    // The sort is stable, so it only moves `null` to the end.
    names.sort_by_key(|name| name == "null");
    names.dedup();
    TypeLabel {
        text: names.join(" or "),
        link: alternatives.iter().find_map(|label| label.link),
    }
}

fn reference_label(schema_name: &str) -> TypeLabel<'_> {
    match schema_name.strip_prefix(PAGE_SCHEMA_PREFIX) {
        Some(item) => TypeLabel {
            text: format!("page of {item}"),
            link: Some(item),
        },
        None => TypeLabel {
            text: schema_name.to_owned(),
            link: Some(schema_name),
        },
    }
}

/// Returns each value or type that the schema allows.
fn type_names(schema: &Value, alternatives: &[TypeLabel<'_>]) -> Vec<String> {
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().map(Value::to_string).collect();
    }
    if let Some(names) = schema["type"].as_array() {
        return names.iter().map(|name| string(name).to_owned()).collect();
    }
    if let Some(name) = schema["type"].as_str() {
        return vec![name.to_owned()];
    }
    if schema.get("allOf").is_some() {
        return vec!["object".to_owned()];
    }
    if alternatives.is_empty() {
        return vec!["any".to_owned()];
    }
    alternatives
        .iter()
        .map(|label| label.text.clone())
        .collect()
}

/// Splits a description at its backticks. The template calls this.
fn spans(description: &str) -> impl Iterator<Item = Span<'_>> {
    let pieces = description.split('`').enumerate();
    pieces.map(|(index, text)| Span {
        text,
        is_code: index % 2 == 1,
    })
}

/// Iterates over a JSON object. Any other value counts as empty.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Iterates over a JSON array. Any other value counts as empty.
fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Returns a JSON string. Any other value counts as empty.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
