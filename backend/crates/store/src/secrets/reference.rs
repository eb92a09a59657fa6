//! Parses a ref. Its syntax keeps a ref from naming Waypost's own variables, and from leaving the
//! secrets folder.

use std::fmt;

use waypost_core::config;
use waypost_core::error::Error;

const MAX_NAME_BYTES: usize = 128;

/// A reference to a secret, which holds the secret's name and never its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretRef {
    Env(String),
    File(String),
    Store(String),
}

impl SecretRef {
    /// Parses `env:NAME`, `file:NAME` or `store:NAME`.
    ///
    /// An error never repeats the text, because that may be a key which was pasted into the wrong
    /// field.
    pub fn parse(typed: &str) -> Result<Self, String> {
        let (backend, name) = typed.split_once(':').unwrap_or_default();
        let name = name.trim();
        let parsed = match backend.trim().to_ascii_lowercase().as_str() {
            "env" => Self::env(name),
            "file" => Self::file(name),
            "store" => Self::store(name),
            _ => Err("This takes a ref (env:NAME, file:NAME or store:NAME), not the key itself."),
        };
        parsed.map_err(str::to_owned)
    }

    fn env(name: &str) -> Result<Self, &'static str> {
        if !is_valid_name(name, "_") {
            return Err("An env: ref takes a variable's name, made of letters, digits and _.");
        }
        if config::is_own_variable(name) {
            return Err("A ref cannot name one of Waypost's own variables.");
        }
        Ok(Self::Env(name.to_owned()))
    }

    fn file(name: &str) -> Result<Self, &'static str> {
        if !is_valid_name(name, "_-.") {
            return Err("A file: ref takes the name of a file in the secrets folder, not a path.");
        }
        Ok(Self::File(name.to_owned()))
    }

    fn store(name: &str) -> Result<Self, &'static str> {
        if !is_valid_name(name, "_-.") {
            return Err("A stored secret's name is made of letters, digits and - _ .");
        }
        Ok(Self::Store(name.to_owned()))
    }

    /// Checks the ref in an optional field, and returns it as it is stored. A blank field has none.
    pub fn of_field(field: &str, typed: Option<&str>) -> Result<Option<String>, Error> {
        let typed = typed.unwrap_or_default();
        if typed.trim().is_empty() {
            return Ok(None);
        }
        let reference = Self::parse(typed).map_err(|message| Error::invalid(field, message))?;
        Ok(Some(reference.to_string()))
    }

    /// Returns whether a value is meant as a ref, in a field that also takes plain values. A
    /// `file://` address is a plain value.
    pub fn is_meant_by(value: &str) -> bool {
        match value.trim().split_once(':') {
            Some(("env" | "file" | "store", name)) => !name.starts_with('/'),
            _ => false,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Env(name) | Self::File(name) | Self::Store(name) => name,
        }
    }
}

/// Returns whether a name has only ASCII letters, digits and the given punctuation. It may begin
/// with `_`, but with no other punctuation.
fn is_valid_name(name: &str, punctuation: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(is_allowed)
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
        let typed = SecretRef::parse(" ENV: OPENAI_API_KEY\n").unwrap();
        assert_eq!(typed.to_string(), "env:OPENAI_API_KEY");

        let generated =
            SecretRef::parse(&waypost_api::suggest_stored_ref("GLM (Z.ai)", 2)).unwrap();
        assert_eq!(generated.name(), "glm-z-ai-2");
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
