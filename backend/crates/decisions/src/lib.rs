//! Typed decisions: questions that the one decision model answers with probabilities. This crate
//! owns the ways to ask (`ask`, `choose`, `triage`, `gate` and `rerank`), the named decisions and
//! their thresholds, and the record of every decision and of how it turned out.
//!
//! A decision never fails over to another model. If the decision model cannot answer, the caller
//! gets an error.

mod ask;
mod calibration;
mod case;
mod model;
mod named;
mod record;
mod rerank;
mod ruling;
mod run;
mod service;
mod settings;
mod status;

pub use self::named::{find_option, insert_starter};
pub use self::ruling::Rule;
pub use self::run::{DecisionContext, FinishedRun, finish_run};
pub use self::service::Decisions;
