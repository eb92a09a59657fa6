//! Gathers a block of reasoning that ends in a signature, as Anthropic and Bedrock send it.

use serde_json::Value;

use super::content::Content;
use crate::json::str_or_empty;

/// The text is kept exactly as it came, since the signature covers every byte.
#[derive(Default)]
pub(crate) struct SignedReasoning {
    pub text: String,
    pub signature: String,
}

impl SignedReasoning {
    /// Adds a delta to the block, and shows its text as reasoning. Either value may be null.
    pub fn push(&mut self, text: &Value, signature: &Value, content: &mut Content) {
        let text = str_or_empty(text);
        content.push_reasoning(text);
        self.text.push_str(text);
        self.signature.push_str(str_or_empty(signature));
    }

    /// Ends the block, and returns it if it has a signature.
    pub fn take_if_signed(&mut self) -> Option<Self> {
        let block = std::mem::take(self);
        if block.signature.is_empty() {
            return None;
        }
        Some(block)
    }
}
