//! What triage and dispatch share. Each has a model judge a message, and each has a safe default.

/// The limit on a judge's reply. It leaves a reasoning model some room to think.
pub(crate) const JUDGE_OUTPUT_TOKENS: u32 = 512;

/// What a triage verdict, or the choice of an agent, rests on.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// A model or a rule decided.
    Judged,
    /// The safe default was taken, because there was no usable judgment.
    Unclear,
    /// The safe default was taken, because the request to the model failed.
    Unanswered,
}
