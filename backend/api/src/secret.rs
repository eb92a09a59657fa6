//! Secrets as the API knows them: refs that can be read, and values that can only be sent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A secret value on its way to the server. Only a client can serialise one.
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

/// A ref that is stored or in use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SecretStatus {
    #[serde(rename = "ref")]
    pub reference: String,
    pub resolves: bool,
    /// Why it does not resolve.
    pub problem: Option<String>,
    /// Names of providers.
    pub used_by: Vec<String>,
    /// Whatever else uses it, in words.
    pub also_used_by: Vec<String>,
}

/// The ref for a value that was pasted for `user`. Copies count from 1.
pub fn stored_ref(user: &str, copy: usize) -> String {
    let (lower, copy) = (user.to_lowercase(), (copy > 1).then(|| copy.to_string()));
    let words = lower
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let name = words.chain(copy.as_deref()).collect::<Vec<_>>().join("-");
    format!("store:{}", if name.is_empty() { "key" } else { &name })
}
