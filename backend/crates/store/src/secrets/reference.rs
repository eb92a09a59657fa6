//! The syntax of a ref, which keeps it from naming Waypost's own variables or leaving its folder.

use std::fmt;

use waypost_core::config;
use waypost_core::error::Error;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretRef {
    Env(String),
    File(String),
    Store(String),
}

impl SecretRef {
    /// An error never repeats text that is not a ref: it may be a key, pasted into the wrong field.
    pub fn parse(typed: &str) -> Result<Self, String> {
        let (backend, name) = typed.split_once(':').unwrap_or_default();
        let name = name.trim();
        let is_made_of = |extra: &str| {
            (1..=128).contains(&name.len())
                && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let problem = match backend.trim().to_ascii_lowercase().as_str() {
            "env" if !is_made_of("_") => {
                "An env: ref takes a variable's name, made of letters, digits and _."
            }
            "env" if config::is_own_variable(name) => {
                "A ref cannot name one of Waypost's own variables."
            }
            "env" => return Ok(Self::Env(name.to_owned())),
            "file" if !is_made_of("_-.") => {
                "A file: ref takes the name of a file in the secrets folder, not a path."
            }
            "file" => return Ok(Self::File(name.to_owned())),
            "store" if !is_made_of("_-.") => {
                "A stored secret's name is made of letters, digits and - _ ."
            }
            "store" => return Ok(Self::Store(name.to_owned())),
            _ => "This takes a ref (env:NAME, file:NAME or store:NAME), not the key itself.",
        };
        Err(problem.to_owned())
    }

    /// The ref in an optional field, as it is stored.
    pub fn of_field(field: &str, typed: Option<&str>) -> Result<Option<String>, Error> {
        let parsed = typed
            .filter(|typed| !typed.trim().is_empty())
            .map(Self::parse)
            .transpose();
        Ok(parsed
            .map_err(|why| Error::invalid(field, why))?
            .map(|reference| reference.to_string()))
    }

    /// For a value that may also be plain, as a `file://` address is.
    pub fn is_meant_by(value: &str) -> bool {
        let rest = ["env:", "file:", "store:"]
            .iter()
            .find_map(|prefix| value.trim().strip_prefix(prefix));
        rest.is_some_and(|rest| !rest.starts_with('/'))
    }

    pub fn name(&self) -> &str {
        let (Self::Env(name) | Self::File(name) | Self::Store(name)) = self;
        name
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backend = match self {
            Self::Env(_) => "env",
            Self::File(_) => "file",
            Self::Store(_) => "store",
        };
        write!(f, "{backend}:{}", self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refs_are_read_as_people_type_them() {
        assert_eq!(
            SecretRef::parse(" ENV: OPENAI_API_KEY\n")
                .unwrap()
                .to_string(),
            "env:OPENAI_API_KEY"
        );
        assert_eq!(
            SecretRef::parse(&waypost_api::stored_ref("GLM (Z.ai)", 2))
                .unwrap()
                .name(),
            "glm-z-ai-2"
        );
    }

    #[test]
    fn a_ref_reaches_nothing_of_waypost_and_nothing_outside() {
        for typed in [
            "env:WAYPOST_SECRET_KEY",
            "env:waypost_admin_token",
            "env:DATABASE_URL",
            "env:PGPASSWORD",
            "file:../key",
            "file:..",
            "file:/key",
            "file:a/b",
            "file:",
        ] {
            assert!(SecretRef::parse(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_key_in_place_of_a_ref_is_not_repeated() {
        for typed in ["sk-live-1234", "env:sk-live-1234", "sk-live:1234"] {
            assert!(!SecretRef::parse(typed).unwrap_err().contains("1234"));
        }
    }
}
