//! Describes where a request goes.

use waypost_api::{Model, Provider, Quirks};
use waypost_protocols::Recipient;

use crate::keys::Keys;

/// A provider, with its brand's quirks and its resolved keys.
pub struct Target<'a> {
    pub provider: &'a Provider,
    pub quirks: Option<&'a Quirks>,
    pub keys: Keys,
}

impl<'a> Target<'a> {
    /// Returns what a protocol needs to write a request, which leaves out the keys.
    pub(super) fn recipient(&self, model: &'a Model) -> Recipient<'a> {
        Recipient {
            provider: &self.provider.name,
            model,
            quirks: self.quirks,
        }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.provider.base_url)
    }
}
