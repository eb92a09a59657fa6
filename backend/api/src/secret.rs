//! Defines secrets as the API sees them: refs, which name a secret and can be read, and values,
//! which can only be sent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A secret value, such as a key or a password. You can send one, but the server never returns it.
// Only the feature `client` can serialise one, so the server cannot leak it into a reply.
#[derive(Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "client", derive(Serialize))]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Pasted(String);

impl Pasted {
    pub fn new(value: String) -> Self {
        Self(value)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Pasted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "client", derive(Serialize))]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewSecret {
    pub value: Pasted,
}

/// The state of a secret that is stored or in use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SecretStatus {
    /// The name of the secret, as `env:NAME`, `file:NAME` or `store:NAME`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// Whether the server can read the secret's value.
    pub resolves: bool,
    /// The reason why the value cannot be read.
    pub problem: Option<String>,
    /// The names of the providers that use the secret.
    pub used_by: Vec<String>,
    /// A description of each other thing that uses the secret.
    pub also_used_by: Vec<String>,
}

/// Suggests the ref for a pasted secret, from the name of the thing that uses it. `copy` counts
/// from 1, and a higher one is added to the name, as in `store:open-ai-2`.
pub fn suggest_stored_ref(user: &str, copy: usize) -> String {
    let mut words: Vec<String> = user
        .to_lowercase()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect();
    if copy > 1 {
        words.push(copy.to_string());
    }
    if words.is_empty() {
        return "store:key".to_owned();
    }
    format!("store:{}", words.join("-"))
}
