//! The configuration as TOML, and the line that a field is on. Pure.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::de::DeValue;
use waypost_api::{Agent, Budgets, Provider, Route, SECRET_FIELDS, Skill};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;

const HEADING: &str = "\
# Waypost's configuration, for `waypost apply`. It holds refs to secrets, and none of their values.
# While `complete` is true, applying it also removes the providers, routes, agents and skills that it leaves out.

";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    pub complete: bool,
    pub budgets: Option<Budgets>,
    pub provider: Vec<Provider>,
    pub route: Vec<Route>,
    pub agent: Vec<Agent>,
    pub skill: Vec<Skill>,
}

impl File {
    pub fn parse(text: &str) -> Result<Self> {
        let tree = toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| line_at(text, span.start));
            Error::new(
                Kind::Malformed,
                format!("Line {line}: this is not valid TOML: {}.", error.message()),
            )
        })?;
        if let Some(path) = not_finite(&tree) {
            let path = path.trim_start_matches('.');
            return Err(Error::invalid(
                path,
                format!("“{}” cannot be nan or inf.", field::excerpt(path, 64)),
            ));
        }
        let mut file: Self = field::strictly(tree)?;
        for (at, provider) in file.provider.iter_mut().enumerate() {
            if let Some((_, field)) = provider
                .secrets_mut()
                .into_iter()
                .zip(SECRET_FIELDS)
                .find(|((_, key), _)| key.is_some())
            {
                let message = format!(
                    "A file holds no key. Give {field}_ref, such as env:NAME, file:NAME or store:NAME."
                );
                return Err(Error::invalid(format!("provider[{at}].{field}"), message));
            }
        }
        named_once(
            "provider",
            file.provider.iter_mut().map(|one| &mut one.name),
        )?;
        named_once("route", file.route.iter_mut().map(|one| &mut one.name))?;
        named_once("agent", file.agent.iter_mut().map(|one| &mut one.name))?;
        named_once("skill", file.skill.iter_mut().map(|one| &mut one.name))?;
        Ok(file)
    }

    pub fn render(&self) -> Result<String> {
        let mut tree = toml::Table::try_from(self).map_err(Error::internal)?;
        tidy("", &mut tree);
        Ok(format!(
            "{HEADING}{}",
            toml::to_string_pretty(&tree).map_err(Error::internal)?
        ))
    }
}

/// Puts the line of the error's field, or of as much of its path as the text has, before its message.
pub fn located(text: &str, error: Error) -> Error {
    let (Some(path), Ok(root)) = (&error.field, toml::de::DeTable::parse(text)) else {
        return error;
    };
    let root = DeValue::Table(root.into_inner());
    let (mut value, mut start) = (&root, 0);
    for name in path.split(['.', '[', ']']).filter(|name| !name.is_empty()) {
        let Some(inner) = value
            .get(name)
            .or_else(|| value.get(name.parse::<usize>().ok()?))
        else {
            break;
        };
        (value, start) = (inner.get_ref(), inner.span().start);
    }
    Error {
        kind: Kind::Invalid,
        message: format!("Line {}: {}", line_at(text, start), error.message),
        ..error
    }
}

/// The path of such a number. TOML has no null, but these become one, which would mean "no limit".
fn not_finite(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some(format!("[{at}]{}", not_finite(item)?))),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(name, value)| Some(format!(".{name}{}", not_finite(value)?))),
        _ => None,
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
}

fn named_once<'a>(kind: &str, names: impl Iterator<Item = &'a mut String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for (at, name) in names.enumerate() {
        *name = field::name(name, &[]).map_err(|error| error.under(&format!("{kind}[{at}]")))?;
        if !seen.insert(name.to_lowercase()) {
            let message = format!(
                "The {kind} “{}” is in the file twice.",
                field::excerpt(name, 64)
            );
            return Err(Error::invalid(format!("{kind}[{at}].name"), message));
        }
    }
    Ok(())
}

/// Leaves out what is read-only, and the lists that are empty by default.
fn tidy(kind: &str, table: &mut toml::Table) {
    table.retain(|name, value| match (kind, name) {
        ("route", "system" | "kind")
        | ("route" | "provider", "used_by")
        | ("worker", "owner_id") => false,
        (_, "chain" | "allowed_hosts") => true,
        _ => {
            value.as_array().is_none_or(|items| !items.is_empty())
                && (name != "files" || *value != toml::Table::new().into())
        }
    });
    for (name, value) in table.iter_mut().filter(|(name, _)| *name != "files") {
        match value {
            toml::Value::Table(inner) => tidy(name, inner),
            toml::Value::Array(items) => items
                .iter_mut()
                .filter_map(toml::Value::as_table_mut)
                .for_each(|item| tidy(name, item)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_file_is_read_or_refused_with_its_line() {
        let seed = "complete = true\n[budgets]\nday_usd = 1.5\n[[route]]\nname = 'é'\nchain = [{ provider = 'A', model = 'b' }]\n[[agent]]\nname = 'x'\nroute = 'é'";
        waypost_fuzz::text(&[seed], |text| match File::parse(text) {
            Ok(file) => assert!(File::parse(&file.render().unwrap()).is_ok()),
            Err(error) => assert!(located(text, error).message.starts_with("Line ")),
        });
    }
}
