//! What all the cases of one eval have in common.

use waypost_api::{Agent, Eval, Fields};
use waypost_knowledge::Knowledge;
use waypost_store::auth::Caller;

use crate::service::Evals;

/// The services and settings with which each case of an eval is run.
pub struct EvalContext {
    pub evals: Evals,
    pub caller: Caller,
    pub eval: Eval,
    /// The agent that the caller chose, or else the default agent.
    pub agent: Agent,
    /// The set's documents or, in the dispatch suite, its agents' examples.
    pub fixtures: Vec<Fields>,
    /// An index of the set's documents. Without one, the cases search the real sources.
    pub fixture_knowledge: Option<Knowledge>,
}
