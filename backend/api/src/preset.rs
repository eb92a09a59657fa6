//! What Waypost knows about one brand of provider.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Driver, Model};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Preset {
    pub id: String,
    pub name: String,
    pub summary: String,
    pub driver: Driver,
    #[serde(default)]
    pub base_url: String,
    /// Whether the address is the same for everyone.
    #[serde(default)]
    pub hosted: bool,
    /// Its name in the price catalogue.
    pub vendor: Option<String>,
    /// Where to get a key. A preset without one needs no key.
    pub key_hint: Option<String>,
    pub credential_ref: Option<String>,
    /// The usual refs for SigV4: secret access key, access key id and session token.
    #[serde(default)]
    pub signing_refs: Vec<String>,
    /// Those of its usual refs that resolve on this server.
    #[serde(default)]
    pub found: Vec<String>,
    /// The model to probe first, when it is among the chosen ones.
    pub validation_model: Option<String>,
    /// Whether its models cost nothing.
    #[serde(default)]
    pub free: bool,
    #[serde(default)]
    pub quirks: Quirks,
    /// Models to suggest.
    #[serde(default)]
    pub models: Vec<Model>,
}

impl Preset {
    /// The refs, in the order of a provider's, if its usual variables are set on the server.
    pub fn ready_refs(&self) -> Option<Vec<String>> {
        let found = |refs: &[String]| {
            refs.iter()
                .take_while(|usual| self.found.contains(usual))
                .cloned()
                .collect()
        };
        let (key, signing): (Vec<_>, Vec<_>) = (
            found(self.credential_ref.as_slice()),
            found(&self.signing_refs),
        );
        Some(key)
            .filter(|key| !key.is_empty())
            .or(Some(signing).filter(|signing| signing.len() >= 2))
    }
}

/// The ways in which a brand departs from its driver's protocol.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Quirks {
    /// The name of the output limit, where it is not `max_tokens`.
    pub token_limit_field: Option<String>,
    /// What a request needs when it offers tools.
    pub with_tools: Vec<ExtraFields>,
    /// Sent in place of a signature with a tool call that another model made.
    pub foreign_call_signature: Option<Value>,
    /// What its list of models puts before each id.
    pub listed_prefix: Option<String>,
    /// How the ids end of those models of a free brand that are not free.
    pub paid_suffix: Option<String>,
    /// Parts of the ids of the models that accept a cache point.
    pub cache_point_models: Vec<String>,
    /// Error codes that mean an empty balance.
    pub no_credit_codes: Vec<String>,
    /// Error codes that mean too long a prompt.
    pub overflow_codes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ExtraFields {
    /// The beginnings of the ids of the models that need them.
    pub models: Vec<String>,
    pub fields: BTreeMap<String, Value>,
}
