//! The token counts of one request to a model.

use waypost_api::Step;

/// Token counts as the provider reported them. No token is counted twice, so `input` leaves out the
/// cached ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
}

impl Usage {
    /// Returns `None` if the step's provider reported no usage.
    pub fn of(step: &Step) -> Option<Self> {
        let count = |tokens: Option<i64>| u32::try_from(tokens?).ok();
        Some(Self {
            input: count(step.input_tokens)?,
            output: count(step.output_tokens)?,
            cache_read: count(step.cache_read_tokens)?,
            cache_write: count(step.cache_write_tokens)?,
        })
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}
