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
}
