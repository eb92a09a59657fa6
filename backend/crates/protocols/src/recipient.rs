//! Describes the model that a request is written for.

use waypost_api::{Entry, Model, Quirks};
use waypost_core::prompt::Prompt;

/// Providers count the output limit against the context and against rate limits, so a model's own
/// limit is not asked for in full.
const MAX_DEFAULT_OUTPUT_TOKENS: u32 = 32_000;

/// The model that will read a request, and how its provider departs from the protocol.
#[derive(Clone, Copy)]
pub struct Recipient<'a> {
    /// The provider's name.
    pub provider: &'a str,
    pub model: &'a Model,
    pub quirks: Option<&'a Quirks>,
}

impl Recipient<'_> {
    /// Returns whether this is the provider and model that wrote an earlier reply.
    pub(crate) fn is(self, origin: &Entry) -> bool {
        origin.provider == self.provider && origin.model == self.model.id
    }

    /// Returns the output limit to send in a protocol whose own default is missing or small.
    pub(crate) fn output_limit(self, prompt: &Prompt) -> Option<u32> {
        if prompt.max_output_tokens.is_some() {
            return prompt.max_output_tokens;
        }
        let model_limit = self.model.max_output_tokens?.unsigned_abs();
        Some(model_limit.min(MAX_DEFAULT_OUTPUT_TOKENS))
    }
}
