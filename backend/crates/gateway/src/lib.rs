//! Owns providers, routes and prices, and is the only way to a model.
//!
//! A request names a route. `plan` puts the route's entries in order, `failover` tries them in
//! turn, `attempt` spends one step of the run on each, and `drivers` talks to the provider.
//!
//! This crate must never ask a model outside a run, try again after content has been shown, or let
//! a key into an error. It reads and writes no wire format, which is the job of `protocols`.

mod attempt;
mod catalog;
mod decide;
mod declared;
mod draft;
mod drivers;
mod eligibility;
mod estimate;
mod failover;
mod joining;
mod judge;
mod keys;
mod locality;
mod observations;
mod plan;
mod presets;
pub mod prices;
mod pricing;
mod probe;
mod providers;
mod request;
mod route_status;
mod routes;
pub mod scoring;
mod state;
mod worker_settings;

pub use self::decide::{ANY_DECISION_MODEL, Decider, DecisionAnswers};
pub use self::declared::{Declared, declare, read_declared, remove_routes};
pub use self::judge::JudgeDeadlines;
pub use self::probe::ToolCheck;
pub use self::request::{Request, Texts};
pub use self::routes::{put_first, route_of_kind, routes_in};
pub use self::state::Gateway;
